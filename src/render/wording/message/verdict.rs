//! The verdict on an error message.

use crate::analysis::{Account, LoggedOom, Verdict};
use crate::model::units::{share, size};
use crate::model::{Cause, MessageKind};

/// Winning back a cache below this share of the device seldom lets a job finish.
const SMALL_CACHE_ONE_IN: u64 = 20;
/// Below this share of the device, others are usually a display or an idle context, and not worth a sentence.
const NOTABLE_OTHERS_ONE_IN: u64 = 20;

pub fn verdict(oom: &LoggedOom) -> String {
    let mut sentences = vec![match oom.verdict {
        Verdict::OtherMessage => of_other_message(oom),
        Verdict::FiguresMissing => of_missing_figures(oom),
        _ => oom.verdict.to_string(),
    }];
    if let Some(account) = &oom.account {
        sentences.extend(what_else_matters(oom, account));
    }
    sentences.join(" ")
}

fn of_missing_figures(oom: &LoggedOom) -> String {
    let (Some(free), Some(total)) = (oom.message.free, oom.message.total) else {
        return oom.verdict.to_string();
    };
    let tensors = oom.message.allocated.map_or(String::new(), |allocated| {
        format!(", and tensors held {}", size(allocated.bytes))
    });
    format!(
        "{} of the device's {} was free{tensors}. {}",
        size(free.bytes),
        size(total.bytes),
        oom.verdict
    )
}

fn of_other_message(oom: &LoggedOom) -> String {
    let message = &oom.message;
    match (message.kind, message.allocated, message.allowed) {
        (MessageKind::Rejected, ..) => {
            "PyTorch refused the request in advance, because it would pass the limit of per_process_memory_fraction.".into()
        }
        (MessageKind::Host, ..) => "The machine's main memory (RAM) ran out, not the GPU's.".into(),
        (MessageKind::Mps, Some(allocated), Some(allowed)) => format!(
            "This is an Apple GPU, which shares the machine's memory. PyTorch allows it {}, of which tensors held {}.",
            size(allowed.bytes),
            size(allocated.bytes)
        ),
        (MessageKind::Library, ..) => {
            "A library such as cuBLAS could not get memory of its own, outside PyTorch's allocator, so the message has no \
             figures. Most often the device was nearly full by then."
                .into()
        }
        _ => "The driver itself had no memory, outside PyTorch's allocator, so the message has no figures. That happens \
              when a process starts on a GPU that is already full, or loads kernels or pins host memory with none left."
            .into(),
    }
}

/// What the verdict's own sentence leaves out, and would change the reader's next step.
fn what_else_matters(oom: &LoggedOom, account: &Account) -> Vec<String> {
    let mut sentences = Vec::new();
    if oom.cause == Cause::Fragmentation && account.cache < account.total / SMALL_CACHE_ONE_IN {
        sentences.push(format!(
            "The cache is only {} of the device, so the job may well need to use less memory too.",
            share(account.cache, account.total)
        ));
    }
    let others = account.outside.map_or(0, |outside| outside.not_ours());
    let request = oom.message.request.unwrap_or_default().bytes;
    let is_notable = others >= account.total / NOTABLE_OTHERS_ONE_IN && others > 0;
    let is_unsaid = matches!(
        oom.cause,
        Cause::Capacity | Cause::Fragmentation | Cause::Unknown
    );
    if is_notable && is_unsaid && others.saturating_add(account.free) >= request {
        sentences.push(format!(
            "Other processes held {}, which would have made room for this request.",
            size(others)
        ));
    }
    let allowed = oom
        .message
        .allowed
        .map_or(u64::MAX, |allowed| allowed.bytes);
    if is_unsaid && allowed < account.total && account.reserved().saturating_add(request) > allowed
    {
        sentences.push(format!(
            "A memory fraction also allows this process only {}.",
            size(allowed)
        ));
    }
    sentences
}
