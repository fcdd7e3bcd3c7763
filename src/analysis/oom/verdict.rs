//! Why a request failed, judged from the device's memory at that moment.

use super::account::Outside;
use super::findings::{Advice, Lack, Verdict};
use super::free_space::FreeSpace;
use super::judgement::Judgement;
use crate::allocator::{MIB, Rules};
use crate::model::{Cause, Shortage};

/// The driver refuses requests that leave less than a few MiB, so only more room than this shows a limit.
const DRIVER_MARGIN: u64 = 8 * MIB;

/// All that is known of one failed request.
pub struct Case {
    pub shortage: Shortage,
    /// What the driver reported free.
    pub free: u64,
    /// What the allocator asked of the driver.
    pub reservation: u64,
    pub space: FreeSpace,
    pub rules: Rules,
    pub is_expandable: bool,
    /// The most that PyTorch reserved on any device of the machine, at any time.
    pub most_reserved: u64,
    /// The device's memory, who else holds it, and the limit of a memory fraction. Only a message tells these.
    pub total: Option<u64>,
    pub outside: Option<Outside>,
    pub allowed: Option<u64>,
    /// By how many bytes the request and `free` together, and the cache, may be off. A message rounds them.
    pub doubt: u64,
    pub cache_doubt: u64,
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
        if let Some(allowed) = self.binding_fraction() {
            return Judgement::of_fraction(allowed, self.reserved());
        }
        if self.driver_has_room_for(self.reservation) {
            let verdict = Verdict::DeviceHadRoom { free: self.free };
            return Judgement {
                cause: Cause::Limit,
                verdict,
                advice: Advice::FindLimit,
            };
        }
        if let Some(judgement) = self.crowded() {
            return judgement;
        }
        let reach = self.free.saturating_add(self.reserved());
        // The GPUs of one machine are nearly always alike, and none shrinks.
        if reach < self.most_reserved / 2 && self.would_do(self.most_reserved - reach) {
            let verdict = Verdict::LittleWithinReach {
                reach,
                reserved: self.most_reserved,
            };
            return Judgement::new(Cause::OutsidePytorch, verdict, Advice::FindHolder);
        }
        if self.shortage.reserved.is_some()
            && size > reach.saturating_add(self.doubt + self.cache_doubt)
        {
            return Judgement::of_oversized_request(size, reach, self.total);
        }
        if self.would_do(self.space.releasable) {
            let verdict = Verdict::CacheOutOfReach {
                free: self.free,
                unused: self.space.releasable,
            };
            return Judgement::new(
                Cause::PrivatePools,
                verdict,
                Advice::EmptyCacheBeforeCapture,
            );
        }
        if self.is_too_close_to_tell() {
            let verdict = Verdict::TooCloseToTell {
                free: self.free,
                cached: self.usable_cache(),
            };
            return Judgement::new(Cause::Unknown, verdict, Advice::Shrink);
        }
        // A cache below the driver's margin may tip the sum, and would still not have helped.
        if self.would_do(self.usable_cache())
            && self.usable_cache() >= DRIVER_MARGIN.min(size) + self.cache_doubt
        {
            return self.fragmented();
        }
        if pending_free + private_pools > 0 && self.would_do(cached + pending_free) {
            return self.held_back();
        }
        self.full()
    }

    fn reserved(&self) -> u64 {
        self.shortage.reserved.unwrap_or(0)
    }

    /// The limit of a memory fraction, if the request would pass it and the device itself had the bytes.
    fn binding_fraction(&self) -> Option<u64> {
        let needed = self.reserved().saturating_add(self.reservation);
        // A near miss goes to the fraction, since it is known to be set and nothing else explains the failure.
        let is_passed = |&allowed: &u64| {
            needed.saturating_add(DRIVER_MARGIN + self.doubt + self.cache_doubt) > allowed
        };
        self.allowed
            .filter(is_passed)
            .filter(|_| self.driver_has_room_for(self.reservation))
    }

    /// Blames whoever holds most of the device outside PyTorch, if that memory would have served the request.
    fn crowded(&self) -> Option<Judgement> {
        let (total, outside) = (self.total?, self.outside?);
        let is_to_blame = |held: u64| held > total / 2 && self.would_do(held);
        let held = outside.not_ours();
        if is_to_blame(held) {
            let verdict = Verdict::OtherProcesses { held, total };
            return Some(Judgement::new(
                Cause::OtherProcesses,
                verdict,
                Advice::FreeTheDevice,
            ));
        }
        let (held, is_ours, advice) = match outside.this_process {
            Some(own) if is_to_blame(own) => (own, true, Advice::LimitLibraries),
            _ => (outside.bytes(), false, Advice::FindHolder),
        };
        let verdict = Verdict::OutsidePytorch {
            held,
            total,
            is_ours,
        };
        Some(Judgement::new(Cause::OutsidePytorch, verdict, advice)).filter(|_| is_to_blame(held))
    }

    /// Whether rounding decides if a cache that matters would have been enough.
    fn is_too_close_to_tell(&self) -> bool {
        let (cache, doubt) = (self.usable_cache(), self.doubt + self.cache_doubt);
        cache >= DRIVER_MARGIN + self.cache_doubt
            && cache.saturating_add(self.free).abs_diff(self.reservation) < doubt
    }

    fn usable_cache(&self) -> u64 {
        self.shortage.cached - self.shortage.private_pools
    }

    fn driver_has_room_for(&self, bytes: u64) -> bool {
        self.free >= bytes.saturating_add(DRIVER_MARGIN + self.doubt)
    }

    /// Whether `held` bytes would have served the request: in one piece, or given back to the driver.
    fn would_do(&self, held: u64) -> bool {
        held >= self.shortage.size || held > 0 && held.saturating_add(self.free) >= self.reservation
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
                advice: if self.space.is_for_private_pool {
                    Advice::ReuseInCapture
                } else {
                    Advice::SynchronizeStreams
                },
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
        let lack = if short > 0 && self.doubt > 0 {
            Lack::AboutBytes(short)
        } else if short > 0 {
            Lack::Bytes(short)
        } else if free >= self.reservation {
            Lack::DriverMargin
        } else if self.is_expandable {
            Lack::NewPages(self.reservation)
        } else {
            Lack::NewSegment(self.reservation)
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
