//! Why each out-of-memory happened, and what to do about it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::attribute::{Labeller, PathId, scrub};
use crate::model::units::size;
use crate::model::{Device, Event, Map, Metric, Moment, Pool, Recording, Settings};
use crate::replay::{Allocation, History, Layout, MIB, SegmentSpan};

/// The driver refuses requests that leave less than a few MiB, so only more room than this shows a limit.
const DRIVER_MARGIN: u64 = 8 * MIB;
/// Blocks to lay out, per event of the trace, in looking for gaps. Beyond it the earliest failures go without.
const GAP_EFFORT: usize = 4;
const MIN_GAP_EFFORT: usize = 1 << 20;

/// Why a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Free and cached memory together were too little.
    Capacity,
    /// There was enough, but not in one piece.
    Fragmentation,
    /// There would have been enough without freed blocks that other streams still used.
    PendingFrees,
    /// There would have been enough without the free memory of private pools.
    PrivatePools,
    /// The device had room.
    Limit,
    /// The file does not say how much was free.
    Unknown,
}

impl Cause {
    pub(crate) fn words(self) -> &'static str {
        [
            "capacity",
            "fragmentation",
            "pending frees",
            "private pools",
            "limit",
            "cause unknown",
        ][self as usize]
    }
}

/// One failed request. All sizes are bytes, as they stood at the event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Oom {
    /// Its number in the device's trace.
    pub event: usize,
    /// The request, rounded.
    pub size: u64,
    /// What the driver reported free. A profiler trace does not say.
    pub device_free: Option<u64>,
    #[allow(missing_docs)]
    pub allocated: u64,
    #[allow(missing_docs)]
    pub reserved: Option<u64>,
    /// Freed, but still in use by another stream.
    pub pending_free: u64,
    /// Reserved and free, private pools included.
    pub cached: u64,
    /// The part of `cached` in private pools other than the request's own.
    pub private_pools: u64,
    /// The largest free range in the request's stream and pool.
    pub largest_gap: Option<u64>,
    #[allow(missing_docs)]
    pub cause: Cause,
    /// The cause in plain words.
    pub verdict: String,
    /// The one next step.
    pub advice: String,
    /// The request's site and operator.
    pub site: String,
    /// The request's call path, outermost first.
    pub stack: Arc<[String]>,
}

pub fn diagnose(
    recording: &Recording,
    device: &Device,
    history: &History,
    labeller: &mut Labeller,
) -> Vec<Oom> {
    let events = recording.events_of(device);
    let counter = |metric| {
        history.levels_at(
            metric,
            history
                .ooms
                .iter()
                .map(|&event| history.moment_after(event))
                .collect(),
        )
    };
    let [allocated, active, reserved] =
        [Metric::Allocated, Metric::Active, Metric::Reserved].map(counter);
    let is_expandable = recording.settings.expandable_segments
        || history.segments.iter().any(|span| span.expandable);
    let has_private_pools = history.segments.iter().any(|span| span.pool.is_private());
    let mut sweep = Sweep::new(history);
    let effort = (events.len() * GAP_EFFORT).max(MIN_GAP_EFFORT) / history.ooms.len().max(1);
    let mut stacks: Map<PathId, Arc<[String]>> = Map::default();
    let mut free_space = None;

    let mut ooms = Vec::new();
    for (place, &number) in history.ooms.iter().enumerate() {
        let (event, moment) = (&events[number], history.moment_after(number));
        let context = recording.tables.context(event.context());
        let pool = context.pool.unwrap_or_default();
        // Past the effort, only the last failures are laid out; the others borrow the nearest private figure.
        let present = sweep.advance(moment);
        let is_laid_out = present <= effort
            || place + 8 >= history.ooms.len()
            || free_space.is_none() && has_private_pools;
        if is_laid_out && history.has_segments {
            free_space = Some(FreeSpace::of(
                &sweep.layout(moment),
                event,
                context.stream,
                pool,
            ));
        }
        let space = free_space.unwrap_or_default();
        let path = labeller.path(event.stack, context.forward);
        let labels = &labeller.labels;
        let (allocated, active) = (allocated[place], active[place]);
        let reserved = history.peaks.reserved.map(|_| reserved[place]);
        let cached = reserved.unwrap_or(0).saturating_sub(active);
        let mut oom = Oom {
            event: number,
            size: event.size,
            device_free: Some(event.address).filter(|&free| free != Event::UNKNOWN_FREE),
            allocated,
            reserved,
            pending_free: active - allocated,
            cached,
            private_pools: space.private.min(cached),
            largest_gap: free_space
                .filter(|_| is_laid_out)
                .map(|space| space.largest_gap),
            cause: Cause::Unknown,
            verdict: String::new(),
            advice: String::new(),
            site: labels.brief(path),
            stack: stacks
                .entry(path)
                .or_insert_with(|| labels.spelled(path).into())
                .clone(),
        };
        if history.skipped.is_some() {
            oom.verdict = "The trace lacks the events that would show why.".into();
            oom.advice = "Record again without skip_actions.".into();
        } else {
            oom.judge(is_expandable, recording.settings.large_segment(), space);
        }
        ooms.push(oom);
    }
    ooms
}

impl Oom {
    /// For one read back from a saved state, whose text anyone may have written.
    pub(super) fn cleaned(self) -> Self {
        let [verdict, advice, site] =
            [&self.verdict, &self.advice, &self.site].map(|text| scrub(text));
        Self {
            verdict,
            advice,
            site,
            stack: self.stack.iter().map(|step| scrub(step)).collect(),
            ..self
        }
    }

    fn judge(&mut self, is_expandable: bool, large_segment: u64, space: FreeSpace) {
        let Some(free) = self.device_free else {
            self.verdict = format!(
                "{} was allocated; the file does not say how much was free.",
                size(self.allocated)
            );
            self.advice =
                "Record a memory snapshot, which tells a full device from a fragmented one.".into();
            return;
        };
        // What the allocator asks of the driver for a request that no cached block can serve.
        let needed = match self.size {
            request if request <= MIB => 2 * MIB,
            request if request < 10 * MIB || is_expandable => request
                .div_ceil(large_segment)
                .saturating_mul(large_segment),
            request => request.div_ceil(2 * MIB).saturating_mul(2 * MIB),
        };
        let cached = self.cached - self.private_pools;
        let suffices =
            |held: u64| held >= self.size || held > 0 && held.saturating_add(free) >= needed;
        let (shown_free, shown_cached) = (size(free), size(cached));
        let advice;
        (self.cause, self.verdict, advice) = if free >= needed.saturating_add(DRIVER_MARGIN) {
            (
                Cause::Limit,
                format!(
                    "The device had room ({shown_free} free), so a limit set elsewhere refused it."
                ),
                "Look for set_per_process_memory_fraction, or a cap from MPS or the container.",
            )
        } else if suffices(cached) && cached >= DRIVER_MARGIN.min(self.size) {
            let advice = match !is_expandable
                && suffices(cached.saturating_sub(space.other_size_class))
            {
                true => "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
                false => {
                    "Long-lived blocks pin the cache: allocate them first, or keep tensor sizes steady."
                }
            };
            let why = if space.other_streams > cached / 2 {
                "other streams own that cache"
            } else {
                "not in one piece"
            };
            let verdict = format!(
                "This is fragmentation: {shown_free} free and {shown_cached} cached would do, but {why}."
            );
            (Cause::Fragmentation, verdict, advice)
        } else if self.pending_free + self.private_pools > 0
            && suffices(self.cached + self.pending_free)
        {
            let start = format!("{shown_free} was free and {shown_cached} cached");
            if self.pending_free >= self.private_pools {
                (
                    Cause::PendingFrees,
                    format!(
                        "{start}; pending frees held {} that would have made room.",
                        size(self.pending_free)
                    ),
                    "Synchronize the streams before this point, or replace record_stream with stream waits.",
                )
            } else {
                (
                    Cause::PrivatePools,
                    format!(
                        "{start}; private pools kept {} unused that would have made room.",
                        size(self.private_pools)
                    ),
                    "Let CUDA graphs share one pool, or delete the graphs and MemPools that are done with.",
                )
            }
        } else {
            let available = free.saturating_add(cached);
            let short = match self.size.saturating_sub(available) {
                0 if free >= needed => {
                    "which leaves less than the few MiB that the driver needs".into()
                }
                0 if is_expandable => format!("too little for {} of new pages", size(needed)),
                0 => format!("too little for a new segment of {}", size(needed)),
                short => format!("so the device was {} short", size(short)),
            };
            let default_page = Settings::default().large_segment();
            let with_default_pages = self
                .size
                .div_ceil(default_page)
                .saturating_mul(default_page);
            let advice = if large_segment > default_page
                && free >= with_default_pages.saturating_add(DRIVER_MARGIN)
            {
                "Lower large_segment_size_mb, or shrink the largest rows below."
            } else {
                "Shrink the largest rows below: a smaller batch, checkpointing, lower precision or sharding."
            };
            let verdict = format!(
                "{shown_free} was free and {shown_cached} cached, {short}. This is not fragmentation."
            );
            (Cause::Capacity, verdict, advice)
        };
        self.advice = advice.into();
    }
}

#[derive(Clone, Copy, Default)]
struct FreeSpace {
    largest_gap: u64,
    private: u64,
    /// The cache of the small pool for a large request, and the reverse.
    other_size_class: u64,
    other_streams: u64,
}

impl FreeSpace {
    fn of(layout: &Layout, request: &Event, stream: i64, pool: Pool) -> Self {
        let mut space = Self::default();
        for segment in &layout.segments {
            let span = &segment.span;
            for gap in layout.gaps(segment).map(|gap| gap.end - gap.start) {
                match () {
                    _ if span.pool != pool => {
                        space.private += if span.pool.is_private() { gap } else { 0 }
                    }
                    _ if span.small != (request.size <= MIB) => space.other_size_class += gap,
                    _ if span.stream == stream => space.largest_gap = space.largest_gap.max(gap),
                    _ => space.other_streams += gap,
                }
            }
        }
        space
    }
}

/// The blocks and spans present at ever later moments, found without a scan of the whole history for each.
struct Sweep<'a> {
    history: &'a History,
    blocks: Vec<(u32, &'a Allocation)>,
    spans: Vec<&'a SegmentSpan>,
    next_block: usize,
    next_span: usize,
    /// How many were present when the dead were last removed.
    present: usize,
}

impl<'a> Sweep<'a> {
    fn new(history: &'a History) -> Self {
        let older = (0..)
            .zip(&history.allocations)
            .skip(history.traced)
            .collect();
        Self {
            history,
            blocks: older,
            spans: Vec::new(),
            next_block: 0,
            next_span: 0,
            present: 0,
        }
    }

    /// Returns about how many blocks and spans are present.
    fn advance(&mut self, moment: Moment) -> usize {
        while let Some(block) = self
            .history
            .traced()
            .get(self.next_block)
            .filter(|block| block.born <= moment)
        {
            self.blocks
                .extend((block.completed > moment).then_some((self.next_block as u32, block)));
            self.next_block += 1;
        }
        while let Some(span) = self
            .history
            .segments
            .get(self.next_span)
            .filter(|span| span.born <= moment)
        {
            self.spans.push(span);
            self.next_span += 1;
        }
        if self.blocks.len() + self.spans.len() > 2 * self.present {
            self.prune(moment);
        }
        self.present
    }

    fn prune(&mut self, moment: Moment) {
        self.blocks.retain(|(_, block)| block.completed > moment);
        self.spans.retain(|span| span.freed > moment);
        self.present = self.blocks.len() + self.spans.len();
    }

    fn layout(&mut self, moment: Moment) -> Layout<'a> {
        self.prune(moment);
        Layout::of(self.spans.iter().copied(), self.blocks.clone())
    }
}
