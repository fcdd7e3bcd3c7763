//! Puts the figures of an error message to the judge that snapshots have.

use super::account::Account;
use super::findings::{Advice, Verdict};
use super::free_space::FreeSpace;
use super::judgement::Judgement;
use super::verdict::Case;
use crate::allocator::Rules;
use crate::model::{Backend, Cause, Message, MessageKind, Rounded, Shortage};

pub fn judge(message: &Message, account: Option<&Account>) -> Judgement {
    let fixed = |cause, advice| Judgement::new(cause, Verdict::OtherMessage, advice);
    match message.kind {
        MessageKind::Exabyte => return Judgement::of_absurd_request(),
        MessageKind::Rejected => return fixed(Cause::Limit, Advice::RaiseFraction),
        MessageKind::Driver | MessageKind::Library => {
            return fixed(Cause::Unknown, Advice::LeaveRoom);
        }
        MessageKind::Host => return fixed(Cause::Capacity, Advice::UseLessHostMemory),
        MessageKind::Mps => return fixed(Cause::Limit, Advice::UseLess),
        MessageKind::Allocator | MessageKind::OldAllocator | MessageKind::MallocAsync => {}
    }
    let request = message.request.unwrap_or_default();
    let mut judgement = match account {
        Some(account) => case(message, request, account).judge(),
        None => Judgement::without_cache(message),
    };
    judgement.advice = advice_for(message, judgement.advice);
    judgement
}

fn case(message: &Message, request: Rounded, account: &Account) -> Case {
    let doubt_of = |figures: &[Option<Rounded>]| -> u64 {
        figures.iter().flatten().map(|figure| figure.doubt).sum()
    };
    // Older wordings give the cache only as the difference of two large figures.
    let cache_doubt = match message.reserved {
        Some(_) => doubt_of(&[message.reserved, message.allocated]),
        None => doubt_of(&[message.unallocated]),
    };
    Case {
        shortage: Shortage {
            size: request.bytes,
            device_free: Some(account.free),
            allocated: account.tensors,
            reserved: Some(account.reserved()),
            pending_free: 0,
            cached: account.cache.saturating_add(account.private_pools),
            private_pools: account.private_pools,
            largest_gap: None,
        },
        free: account.free,
        reservation: request.bytes,
        space: FreeSpace::default(),
        rules: Rules::default(),
        is_expandable: false,
        most_reserved: 0,
        total: Some(account.total),
        outside: account.outside,
        allowed: message.allowed.map(|allowed| allowed.bytes),
        doubt: doubt_of(&[message.request, message.free]),
        cache_doubt,
    }
}

/// A message has no rows to point at, and shows which PyTorch wrote it.
fn advice_for(message: &Message, advice: Advice) -> Advice {
    match advice {
        Advice::Shrink => Advice::UseLess,
        Advice::FindLimit if message.allowed.is_none() => Advice::FindOtherLimit,
        Advice::UseExpandableSegments if message.kind == MessageKind::OldAllocator => {
            Advice::LimitSplitting
        }
        Advice::UseExpandableSegments if message.backend == Backend::Rocm => {
            Advice::UseExpandableSegmentsOnRocm
        }
        Advice::UseExpandableSegments if message.backend == Backend::Other => {
            Advice::AllocateLongLivedFirst
        }
        other => other,
    }
}
