//! Whether a job is predicted to fit, and what that prediction is worth.

use std::fmt;

use super::{LISTED, and_more};
use crate::model::units::size;
use crate::model::{LeftOut, Prediction, Text};
use crate::render::document::Section;

/// To follow a name or a title. Empty for a measurement.
pub fn mark(gpu: Option<&Text>) -> String {
    gpu.map_or(String::new(), |gpu| format!(" · predicted for {gpu}"))
}

pub fn section(prediction: &Prediction) -> Section<'static> {
    match alert(prediction) {
        Some(paragraphs) => Section::Alert(paragraphs),
        None => Section::Paragraph(prediction.to_string()),
    }
}

/// The verdict as paragraphs, unless it is simply that the job fits.
pub fn alert(prediction: &Prediction) -> Option<Vec<String>> {
    if prediction.fits == Some(true) && !prediction.remarks.has_uncovered_call() {
        return None;
    }
    let mut paragraphs = vec![prediction.to_string()];
    if let Some(overflow) = prediction.overflow
        && prediction.is_fragmented()
    {
        paragraphs.push(format!(
            "Its tensors alone would fit, at {}. The rest is lost to fragmentation.",
            size(overflow.allocated)
        ));
    }
    if let (Some(sure), Some(open)) = (prediction.would_fit(), prediction.may_fit()) {
        paragraphs.push(other_gpus(&sure, &open));
    }
    Some(paragraphs)
}

/// Those that are `sure` have room for the reserved peak, and those that are `open` only for the tensors.
fn other_gpus(sure: &[&str], open: &[&str]) -> String {
    let mut sentences = if sure.is_empty() {
        "No other GPU that --gpu knows has that much.".into()
    } else {
        format!("It would fit {}.", any_of(sure))
    };
    if !open.is_empty() {
        sentences += &format!(
            " With a smaller cache it may fit {}, which --gpu can tell.",
            any_of(open)
        );
    }
    sentences
}

/// `a, b or c`.
fn any_of(names: &[&str]) -> String {
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

impl fmt::Display for Prediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (gpu, needs, capacity) = (&self.gpu, size(self.needs), size(self.capacity));
        match (self.fits, self.over()) {
            (Some(true), _) if self.remarks.has_uncovered_call() => write!(
                f,
                "It may or may not fit {gpu}, since the stand-in refused a call and the program went on without it. \
                 The part that ran reserves {needs} of {capacity}."
            ),
            (Some(true), _) => write!(
                f,
                "Predicted to fit {gpu}: it reserves {needs} of the {capacity} that it can get."
            ),
            (Some(false), Some(over)) => write!(
                f,
                "Predicted not to fit {gpu}: it needs {needs} and can get {capacity}, so it is {} over.",
                size(over)
            ),
            (Some(false), None) => write!(
                f,
                "Predicted not to fit {gpu}: it needs {needs} or more, and can get {capacity}."
            ),
            (None, _) => write!(
                f,
                "No prediction for {gpu}, since the program did not finish. So far it reserved {needs} of {capacity}."
            ),
        }
    }
}

pub fn guessed_shapes(places: &[Text]) -> String {
    let (listed, others) = places.split_at(places.len().min(LISTED));
    format!(
        "The peak is not exact: a value that the stand-in had to guess decided a shape at {}{}.",
        listed.join(", "),
        and_more(others.len())
    )
}

pub fn left_out(part: &LeftOut) -> String {
    match part {
        LeftOut::CudnnWorkspaces => {
            "cuDNN's workspaces are left out, so the peak is not exact: a real GPU may need more."
                .into()
        }
        LeftOut::CudnnRecurrent => {
            "What cuDNN keeps for a recurrent layer's backward pass is estimated, so the peak \
            is not exact."
                .into()
        }
        LeftOut::CusolverWorkspaces => {
            "The workspaces of torch.linalg (cuSOLVER) are left out, so a real GPU may need more."
                .into()
        }
        LeftOut::CufftWorkspaces => {
            "The workspaces of Fourier transforms (cuFFT) are left out, so a real GPU may need more."
                .into()
        }
        LeftOut::ManagedMemory => {
            "Managed memory, such as a paged optimizer's state, is left out. The driver moves it \
            to the host when the GPU is full."
                .into()
        }
        LeftOut::NcclBuffers => {
            "NCCL's buffers are left out. They lie outside PyTorch's allocator, so a real GPU \
            can give less."
                .into()
        }
        LeftOut::Values => {
            "With PyTorch before 2.4, every value on the device reads as 0. The peak is not exact if a \
            shape follows from one."
                .into()
        }
        LeftOut::Kernels => {
            "This build of PyTorch has no kernels for that GPU, and could not run on a real one. A build \
            that can may choose other attention kernels, so the peak is not exact."
                .into()
        }
        LeftOut::Uncovered(function) => {
            format!(
                "The stand-in does not cover {function}. What depends on that call is left out."
            )
        }
        LeftOut::Other(word) => format!("The figures leave out or only estimate {word}."),
    }
}
