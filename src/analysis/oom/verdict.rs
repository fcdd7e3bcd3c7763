//! Why a request failed, judged from the device's memory at that moment.

use super::free_space::FreeSpace;
use crate::allocator::{MIB, Rules};
use crate::model::{Cause, Shortage, Text};

/// The driver refuses requests that leave less than a few MiB, so only more room than this shows a limit.
const DRIVER_MARGIN: u64 = 8 * MIB;

/// Why a request failed. `Display` gives the sentence that reports show.
///
/// All sizes are bytes. `free` is what the driver had left, and `cached` is what PyTorch held unused outside
/// private pools.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the comments above explain the fields")]
pub enum Verdict {
    /// The trace lacks the events that would show why.
    EventsSkipped,
    /// The file does not say how much was free.
    FreeUnknown { allocated: u64 },
    /// The device had room, so something else refused.
    DeviceHadRoom { free: u64 },
    /// There was enough, but not in one piece, or mostly in the cache of other streams.
    Fragmented {
        free: u64,
        cached: u64,
        is_in_other_streams: bool,
    },
    /// There would have been enough without the `pending` bytes that other streams still used.
    PendingFrees {
        free: u64,
        cached: u64,
        pending: u64,
    },
    /// There would have been enough without the bytes that lay `unused` in private pools.
    PrivatePools { free: u64, cached: u64, unused: u64 },
    /// There was not enough.
    Full { free: u64, cached: u64, lack: Lack },
    /// A saved state keeps only the words.
    AsSaved(Text),
}

/// What a full device lacked.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Lack {
    /// The request was this many bytes more than free and cached memory together.
    Bytes(u64),
    /// Only the few MiB that the driver keeps for itself.
    DriverMargin,
    /// Room for this many bytes of new pages.
    NewPages(u64),
    /// Room for a new segment of this many bytes.
    NewSegment(u64),
}

/// What to do about a failed request. `Display` gives the sentence that reports show.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Advice {
    /// Record again without `skip_actions`.
    RecordAllEvents,
    /// Record a snapshot in place of a profiler trace.
    RecordSnapshot,
    /// Look for a memory fraction or a cap.
    FindLimit,
    /// Set `expandable_segments:True`.
    UseExpandableSegments,
    /// Keep long-lived blocks from pinning the cache.
    AllocateLongLivedFirst,
    /// Let pending frees complete.
    SynchronizeStreams,
    /// Have fewer private pools.
    SharePools,
    /// Lower `large_segment_size_mb`.
    LowerLargeSegment,
    /// Use less memory.
    Shrink,
    /// A saved state keeps only the words.
    AsSaved(Text),
}

pub struct Judgement {
    pub cause: Cause,
    pub verdict: Verdict,
    pub advice: Advice,
}

impl Judgement {
    pub fn without_events() -> Self {
        Self {
            cause: Cause::Unknown,
            verdict: Verdict::EventsSkipped,
            advice: Advice::RecordAllEvents,
        }
    }

    pub fn without_free_bytes(allocated: u64) -> Self {
        Self {
            cause: Cause::Unknown,
            verdict: Verdict::FreeUnknown { allocated },
            advice: Advice::RecordSnapshot,
        }
    }
}

/// All that is known of one failed request.
pub struct Case {
    pub shortage: Shortage,
    /// What the driver reported free.
    pub free: u64,
    pub space: FreeSpace,
    pub rules: Rules,
    pub is_expandable: bool,
}

impl Case {
    /// The first explanation that holds, from the one that is cheapest to cure.
    pub fn judge(&self) -> Judgement {
        let Shortage {
            size,
            cached,
            pending_free,
            private_pools,
            ..
        } = self.shortage;
        if self.driver_has_room_for(self.reservation()) {
            let verdict = Verdict::DeviceHadRoom { free: self.free };
            return Judgement {
                cause: Cause::Limit,
                verdict,
                advice: Advice::FindLimit,
            };
        }
        // A cache below the driver's margin may tip the sum, and would still not have helped.
        if self.would_do(self.usable_cache()) && self.usable_cache() >= DRIVER_MARGIN.min(size) {
            return self.fragmented();
        }
        if pending_free + private_pools > 0 && self.would_do(cached + pending_free) {
            return self.held_back();
        }
        self.full()
    }

    /// What the allocator asked of the driver.
    fn reservation(&self) -> u64 {
        self.rules
            .reservation_for(self.shortage.size, self.is_expandable)
    }

    fn usable_cache(&self) -> u64 {
        self.shortage.cached - self.shortage.private_pools
    }

    fn driver_has_room_for(&self, bytes: u64) -> bool {
        self.free >= bytes.saturating_add(DRIVER_MARGIN)
    }

    /// Whether `held` bytes would have served the request: in one piece, or given back to the driver.
    fn would_do(&self, held: u64) -> bool {
        held >= self.shortage.size
            || held > 0 && held.saturating_add(self.free) >= self.reservation()
    }

    fn fragmented(&self) -> Judgement {
        let cached = self.usable_cache();
        // Expandable segments join the gaps of one size class only.
        let can_be_joined = !self.is_expandable
            && self.would_do(cached.saturating_sub(self.space.other_size_class));
        Judgement {
            cause: Cause::Fragmentation,
            verdict: Verdict::Fragmented {
                free: self.free,
                cached,
                is_in_other_streams: self.space.other_streams > cached / 2,
            },
            advice: if can_be_joined {
                Advice::UseExpandableSegments
            } else {
                Advice::AllocateLongLivedFirst
            },
        }
    }

    /// Blames the larger of pending frees and private pools.
    fn held_back(&self) -> Judgement {
        let (free, cached) = (self.free, self.usable_cache());
        let (pending, unused) = (self.shortage.pending_free, self.shortage.private_pools);
        if pending >= unused {
            let verdict = Verdict::PendingFrees {
                free,
                cached,
                pending,
            };
            Judgement {
                cause: Cause::PendingFrees,
                verdict,
                advice: Advice::SynchronizeStreams,
            }
        } else {
            let verdict = Verdict::PrivatePools {
                free,
                cached,
                unused,
            };
            Judgement {
                cause: Cause::PrivatePools,
                verdict,
                advice: Advice::SharePools,
            }
        }
    }

    fn full(&self) -> Judgement {
        let (free, cached) = (self.free, self.usable_cache());
        let short = self
            .shortage
            .size
            .saturating_sub(free.saturating_add(cached));
        let lack = if short > 0 {
            Lack::Bytes(short)
        } else if free >= self.reservation() {
            Lack::DriverMargin
        } else if self.is_expandable {
            Lack::NewPages(self.reservation())
        } else {
            Lack::NewSegment(self.reservation())
        };
        let defaults = Rules::default();
        let default_pages_would_fit = self.rules.page_size(false) > defaults.page_size(false)
            && self.driver_has_room_for(defaults.reservation_for(self.shortage.size, true));
        Judgement {
            cause: Cause::Capacity,
            verdict: Verdict::Full { free, cached, lack },
            advice: if default_pages_would_fit {
                Advice::LowerLargeSegment
            } else {
                Advice::Shrink
            },
        }
    }
}
