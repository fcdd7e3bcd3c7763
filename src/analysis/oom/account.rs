//! Who held the device, as far as a message's figures show.
//!
//! ```text
//! |<------------- this process ------------->|
//! | tensors | cache | pools | outside PyTorch | other processes | unattributed | free |
//! ```

use crate::model::{Message, Rounded};

/// The parts of a device, in bytes. They add up to its total, to within the message's rounding.
#[derive(Clone, Copy, Debug)]
pub struct Account {
    pub total: u64,
    pub free: u64,
    pub tensors: u64,
    /// Reserved and unused, outside private pools.
    pub cache: u64,
    /// Unused in private pools.
    pub private_pools: u64,
    /// `None` if the parts above are more than the device has, so that nothing follows for the rest.
    pub outside: Option<Outside>,
}

/// The memory that is in use, but not by this process's PyTorch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outside {
    /// This process's CUDA context and libraries. `None` if the message does not tell them apart.
    pub this_process: Option<u64>,
    /// Of the processes that the message lists. It is a lower bound if `this_process` is `None`.
    pub other_processes: Option<u64>,
    /// The rest.
    pub unattributed: u64,
    /// The message does not say which of the listed processes is this one, but only one is large enough.
    pub is_inferred: bool,
}

impl Outside {
    pub fn bytes(&self) -> u64 {
        self.this_process.unwrap_or(0) + self.other_processes.unwrap_or(0) + self.unattributed
    }

    /// What is certainly not this process's.
    pub fn not_ours(&self) -> u64 {
        match self.this_process {
            Some(own) => self.bytes() - own,
            None => self.other_processes.unwrap_or(0),
        }
    }
}

impl Account {
    /// `None` unless the message gives the device's total, what was free, and all that PyTorch held.
    pub fn of(message: &Message) -> Option<Self> {
        let (total, free, allocated) = (message.total?, message.free?, message.allocated?);
        let (cache, cache_doubt) = match (message.unallocated, message.reserved) {
            (Some(unallocated), _) => (unallocated.bytes, unallocated.doubt),
            (None, reserved) => (
                reserved?.bytes.saturating_sub(allocated.bytes),
                reserved?.doubt,
            ),
        };
        let private_pools = message
            .private_pools
            .unwrap_or_default()
            .bytes
            .min(allocated.bytes);
        let reserved = allocated.bytes.saturating_add(cache);
        let used = total.bytes.saturating_sub(free.bytes);
        let doubt = total.doubt + free.doubt + allocated.doubt + cache_doubt;

        let mut outside = None;
        if reserved <= used.saturating_add(doubt) && free.bytes <= total.bytes {
            outside = Some(divide(message, used.max(reserved), reserved, doubt));
        }
        Some(Self {
            total: total.bytes,
            free: free.bytes,
            tensors: allocated.bytes - private_pools,
            cache,
            private_pools,
            outside,
        })
    }

    pub fn reserved(&self) -> u64 {
        (self.tensors + self.private_pools).saturating_add(self.cache)
    }
}

/// Divides what is `used` beyond `reserved` among the processes.
///
/// In a container, this process is listed under a number like any other. It holds at least what PyTorch reserved,
/// so with 10 GiB reserved it is the second of `[3, 11]`, one of the last two of `[3, 11, 12]`, and not in `[3]`.
fn divide(message: &Message, used: u64, reserved: u64, doubt: u64) -> Outside {
    // Windows reports 2^64 bytes for a process whose size it does not know.
    let is_possible = |size: &Rounded| size.bytes <= used.saturating_add(doubt + size.doubt);
    let could_be_ours = |size: &Rounded| size.bytes.saturating_add(doubt + size.doubt) >= reserved;
    let listed: Vec<Rounded> = message
        .processes
        .iter()
        .copied()
        .filter(is_possible)
        .collect();
    let all_listed = listed
        .iter()
        .fold(0, |sum: u64, size| sum.saturating_add(size.bytes));
    let candidates: Vec<u64> = listed
        .iter()
        .copied()
        .filter(could_be_ours)
        .map(|size| size.bytes)
        .collect();
    let may_be_unlisted = used.saturating_sub(all_listed) >= reserved.max(doubt);

    let stated = message
        .this_process
        .filter(is_possible)
        .filter(could_be_ours);
    let (ours, others) = match (message.this_process, candidates.as_slice()) {
        (Some(_), _) => (stated.map(|size| size.bytes), all_listed),
        (None, &[only]) if !may_be_unlisted => (Some(only), all_listed - only),
        (None, _) => (None, all_listed - candidates.iter().max().unwrap_or(&0)),
    };

    let mut left = used - reserved;
    let this_process = ours.map(|ours| ours.saturating_sub(reserved).min(left));
    left -= this_process.unwrap_or(0);
    let others = others.min(left);
    left -= others;
    let knows_others = others > 0 || ours.is_some();
    Outside {
        this_process,
        other_processes: Some(others).filter(|_| knows_others),
        // With every part known, a remainder this small is only rounding.
        unattributed: if ours.is_some() && left <= doubt {
            0
        } else {
            left
        },
        is_inferred: ours.is_some() && stated.is_none() && listed.len() > 1,
    }
}
