//! A cause with its verdict and advice, and those that follow from a few figures alone.

use super::findings::{Advice, Verdict};
use crate::model::{Cause, Device, DeviceId, Message, Shortage};

/// A petabyte is thousands of times any device, so such a size has overflowed or was never initialized.
const ABSURD_REQUEST: u64 = 1 << 50;

pub struct Judgement {
    pub cause: Cause,
    pub verdict: Verdict,
    pub advice: Advice,
}

impl Judgement {
    pub fn new(cause: Cause, verdict: Verdict, advice: Advice) -> Self {
        Self {
            cause,
            verdict,
            advice,
        }
    }

    pub fn of_absurd_request() -> Self {
        Self::new(Cause::Capacity, Verdict::AbsurdRequest, Advice::CheckShape)
    }

    /// For a request that does not fit in `reach` bytes, which is all that PyTorch could have had.
    pub fn of_oversized_request(size: u64, reach: u64, total: Option<u64>) -> Self {
        if size >= ABSURD_REQUEST {
            return Self::of_absurd_request();
        }
        let exceeded_total = total.filter(|&total| size > total);
        let verdict = Verdict::RequestTooLarge {
            reach: exceeded_total.unwrap_or(reach),
            is_whole_device: exceeded_total.is_some(),
        };
        Self::new(Cause::Capacity, verdict, Advice::ShrinkRequest)
    }

    pub fn of_fraction(allowed: u64, held: u64) -> Self {
        Self::new(
            Cause::Limit,
            Verdict::OverFraction { allowed, held },
            Advice::RaiseFraction,
        )
    }

    /// For a message that does not give PyTorch's cache. Only what would hold for any cache is claimed.
    pub fn without_cache(message: &Message) -> Self {
        let size = message.request.unwrap_or_default().bytes;
        let allocated = message.allocated.unwrap_or_default().bytes;
        let total = message.total.map_or(ABSURD_REQUEST, |total| total.bytes);
        let needed = allocated.saturating_add(size);
        if size > total {
            return Self::of_oversized_request(size, total, Some(total));
        }
        if needed > total {
            return Self::new(
                Cause::Capacity,
                Verdict::TensorsTooLarge { allocated, total },
                Advice::Shrink,
            );
        }
        match message.allowed {
            Some(allowed) if needed > allowed.bytes => Self::of_fraction(allowed.bytes, allocated),
            _ => Self::new(
                Cause::Unknown,
                Verdict::FiguresMissing,
                Advice::RecordSnapshot,
            ),
        }
    }

    pub fn without_events() -> Self {
        Self {
            cause: Cause::Unknown,
            verdict: Verdict::EventsSkipped,
            advice: Advice::RecordAllEvents,
        }
    }

    /// For a profiler trace, which may give the device's total, but never what was free.
    pub fn without_free_bytes(shortage: &Shortage, device: &Device) -> Self {
        let (size, allocated) = (shortage.size, shortage.allocated);
        if size >= ABSURD_REQUEST {
            return Self::of_absurd_request();
        }
        if device.id == DeviceId::Cpu {
            return Self::new(
                Cause::Capacity,
                Verdict::HostFull { allocated },
                Advice::UseLessHostMemory,
            );
        }
        let needed = shortage.reserved.unwrap_or(allocated).saturating_add(size);
        match device.total_memory {
            Some(total) if size > total => Self::of_oversized_request(size, total, Some(total)),
            Some(total) if allocated.saturating_add(size) > total => Self::new(
                Cause::Capacity,
                Verdict::TensorsTooLarge { allocated, total },
                Advice::Shrink,
            ),
            Some(total) if needed < total / 2 => Self::new(
                Cause::OutsidePytorch,
                Verdict::FarFromFull { needed, total },
                Advice::FindHolder,
            ),
            _ => Self::new(
                Cause::Unknown,
                Verdict::FreeUnknown { allocated },
                Advice::RecordSnapshot,
            ),
        }
    }
}
