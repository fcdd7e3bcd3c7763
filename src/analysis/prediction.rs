//! Whether a job that ran on the stand-in fits the GPU that it played.

use super::{Analysis, DeviceSummary, Note, Oom, Report};
use crate::attribute::{Attribution, NO_FRAMES, Naming};
use crate::model::{
    DeviceId, Ending, IndexSet, Overflow, Prediction, Remarks, Run, StackId, Target, Text,
};

impl Analysis {
    /// The GPU that the stand-in played, if the recording was made on it.
    pub(crate) fn predicted_for(&self) -> Option<Text> {
        if let Some(excerpt) = self.excerpt() {
            return Some(excerpt.prediction.as_ref()?.gpu.clone());
        }
        Some(self.target()?.gpu.clone())
    }

    /// The optimizer steps that the recorder saw finish.
    pub(crate) fn finished_steps(&self) -> u64 {
        self.recording.run.as_ref().map_or(0, |run| run.steps)
    }

    /// Whether the trace of any device holds an out-of-memory.
    pub(super) fn ran_out(&self) -> bool {
        let mut histories = self.histories.iter();
        histories.any(|history| !history.ooms.is_empty())
    }

    fn target(&self) -> Option<&Target> {
        self.recording.run.as_ref()?.target.as_ref()
    }

    /// `devices` are the summaries of this file's.
    pub(super) fn prediction(
        &self,
        devices: &[DeviceSummary],
        naming: &Naming,
    ) -> Option<Prediction> {
        if let Some(excerpt) = self.excerpt() {
            return excerpt.prediction.clone();
        }
        let (run, target) = (self.recording.run.as_ref()?, self.target()?);
        let mut prediction = Prediction {
            gpu: target.gpu.clone(),
            capacity: target.capacity,
            fits: Some(false),
            needs: self.highest_reserved(),
            overflow: self.overflow(),
            remarks: self.remarks(target, naming),
        };
        if prediction.overflow.is_some() {
            return Some(prediction);
        }
        let last_failure = devices.iter().find_map(|device| device.ooms.last());
        prediction.fits = fits(run, last_failure.is_some());
        if let (Some(false), Some(Oom { shortage, .. })) = (prediction.fits, last_failure) {
            let held = shortage.reserved.unwrap_or(shortage.allocated);
            prediction.needs = prediction.needs.max(held.saturating_add(shortage.size));
        }
        Some(prediction)
    }

    fn highest_reserved(&self) -> u64 {
        let devices = self.run_devices().iter();
        let peaks = devices.filter_map(|device| device.peaks.reserved);
        peaks.max().unwrap_or(0)
    }

    /// Only a run without the limit can reserve more than the capacity.
    pub(super) fn overflow(&self) -> Option<Overflow> {
        if let Some(excerpt) = self.excerpt() {
            return excerpt.prediction.as_ref()?.overflow;
        }
        let (run, target) = (self.recording.run.as_ref()?, self.target()?);
        if run.ending != Ending::Finished
            || self.ran_out()
            || self.highest_reserved() <= target.capacity
        {
            return None;
        }
        let devices = self.run_devices().iter();
        Some(Overflow {
            allocated: devices.map(|device| device.peaks.allocated).max()?,
            // A failure after the last step, or in a program that takes none, lies in no step.
            failed_step: target
                .first_run
                .as_ref()
                .filter(|first| first.steps < run.steps)
                .map(|first| first.steps + 1),
        })
    }

    /// The capacity of the GPU that the job does not fit, if the trace is of a whole run without that limit.
    pub(super) fn exceeded_capacity(&self) -> Option<u64> {
        self.overflow()?;
        Some(self.target()?.capacity)
    }

    /// The out-of-memory that made the launcher run the program again without the limit, if it was on `device`.
    pub(super) fn oom_of_first_run(&self, device: &DeviceId) -> Option<Oom> {
        let first = self.target()?.first_run.as_ref()?;
        (first.device == *device).then(|| Oom::as_saved(&first.oom, true))
    }

    fn remarks(&self, target: &Target, naming: &Naming) -> Remarks {
        let has_places = target.stuck_at.is_some()
            || target.last_guess.is_some()
            || !target.guessed_shapes.is_empty();
        if !has_places || self.histories.is_empty() {
            return remarks(target, None);
        }
        // A stack reads the same on every device.
        self.with_attribution(0, naming, |attribution| remarks(target, Some(attribution)))
    }

    /// What a reader of a prediction should know. Empty for a measurement.
    pub(super) fn prediction_notes(&self, attribution: Option<&mut Attribution>) -> Vec<Note> {
        let Some(gpu) = self.predicted_for() else {
            return Vec::new();
        };
        let mut notes = vec![Note::Predicted { gpu }];
        if self.overflow().is_some() {
            notes.push(Note::WithoutLimit);
        }
        if let Some(saved) = self.excerpt().and_then(|state| state.prediction.as_ref()) {
            notes.extend(Note::of_remarks(&saved.remarks));
        } else if let Some(target) = self.target() {
            notes.extend(Note::of_remarks(&remarks(target, attribution)));
        }
        notes
    }
}

/// Places cannot be named without an `attribution`, which a recording with no device lacks.
fn remarks(target: &Target, mut attribution: Option<&mut Attribution>) -> Remarks {
    let mut place = |stack: StackId| match &mut attribution {
        Some(attribution) => {
            let path = attribution.path_of_stack(stack, StackId::EMPTY);
            attribution.labels().call_path(path).site().text()
        }
        None => Text::name(NO_FRAMES),
    };
    // Stacks that differ only in their callers have one place.
    let guessed_shapes: IndexSet<Text> = target
        .guessed_shapes
        .iter()
        .map(|&stack| place(stack))
        .collect();
    Remarks {
        cluster: target.cluster,
        stuck_at: target.stuck_at.map(&mut place),
        last_guess: target.last_guess.map(&mut place),
        guessed_shapes: guessed_shapes.into_iter().collect(),
        left_out: target.left_out.clone(),
    }
}

/// A program may catch an out-of-memory and go on with a smaller batch. It has recovered only if it also trained:
/// one that skips every batch, or prints the error and exits, finishes too.
fn fits(run: &Run, ran_out: bool) -> Option<bool> {
    match run.ending {
        Ending::OutOfMemory => Some(false),
        Ending::Finished => Some(!ran_out || run.steps > 0),
        Ending::Unfinished if ran_out => Some(false),
        Ending::Unfinished => None,
    }
}

impl Report {
    /// For a program that failed in a way that its recordings do not show, as when one of its ranks was killed.
    pub(crate) fn withdraw_prediction_of_fit(&mut self) {
        for prediction in self
            .files
            .iter_mut()
            .filter_map(|file| file.prediction.as_mut())
        {
            prediction.fits.take_if(|fits| *fits);
        }
    }

    /// Set if the breakdown's file was made on the stand-in. A job fits only if every file of it does.
    pub fn prediction(&self) -> Option<&Prediction> {
        let shown = self.file().prediction.as_ref()?;
        let all = || {
            [shown].into_iter().chain(
                self.files
                    .iter()
                    .filter_map(|file| file.prediction.as_ref()),
            )
        };
        let failing = all().find(|prediction| prediction.fits == Some(false));
        failing
            .or_else(|| all().find(|prediction| prediction.fits.is_none()))
            .or(Some(shown))
    }
}
