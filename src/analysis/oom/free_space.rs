//! Where the cached memory lay as each request failed.

use crate::allocator;
use crate::model::{Context, Moment, Pool};
use crate::replay::{History, LaidBlock, Layout, SegmentSpan};

/// Laying out every block at each of many failures would take quadratic time. All failures together may lay out
/// this many blocks per event of the trace.
const EFFORT_PER_EVENT: usize = 4;
/// Too little for anyone to wait on, so a short trace may spend it too.
const MIN_EFFORT: usize = 1 << 20;
/// The last failures are the ones that reports show, so they are laid out whatever it costs.
const ALWAYS_LAID_OUT: usize = 8;
/// Stands for a private pool that has no segment yet.
const NEW_POOL: Pool = Pool(u64::MAX, 0);

/// The only segments whose gaps could have served a request.
#[derive(Clone, Copy, Debug)]
pub struct Eligible {
    pub pool: Pool,
    pub stream: i64,
    pub is_small: bool,
}

/// Free bytes in segments, as one request saw them.
#[derive(Clone, Copy, Default)]
pub struct FreeSpace {
    /// The largest range that it could have used. `None` if the blocks were not laid out for it.
    pub largest_gap: Option<u64>,
    /// Where `largest_gap` was sought. It is `None` when that is.
    pub eligible: Option<Eligible>,
    /// In private pools other than its own.
    pub private_pools: u64,
    /// In the small pool for a large request, and the reverse.
    pub other_size_class: u64,
    pub other_streams: u64,
    /// The request was for a private pool, as during a CUDA graph's capture.
    pub is_for_private_pool: bool,
    /// For such a request, what `empty_cache()` would have given back of the default pool.
    pub releasable: u64,
}

impl FreeSpace {
    fn of(layout: &Layout, size: u64, request: &Context) -> Self {
        let pool = request
            .pool
            .unwrap_or_else(|| inferred_pool(layout, request.stream));
        let eligible = Eligible {
            pool,
            stream: request.stream,
            is_small: allocator::is_small(size),
        };
        let mut space = Self {
            eligible: Some(eligible),
            is_for_private_pool: pool.is_private(),
            ..Self::default()
        };
        let mut largest_gap = 0;
        for segment in &layout.segments {
            let span = &segment.span;
            for gap in layout.gaps(segment).map(|gap| gap.end - gap.start) {
                if span.pool != eligible.pool {
                    if span.pool.is_private() {
                        space.private_pools += gap;
                    } else if span.expandable || gap == span.size {
                        space.releasable += gap;
                    }
                } else if span.small != eligible.is_small {
                    space.other_size_class += gap;
                } else if span.stream != eligible.stream {
                    space.other_streams += gap;
                } else {
                    largest_gap = largest_gap.max(gap);
                }
            }
        }
        Self {
            largest_gap: Some(largest_gap),
            ..space
        }
    }
}

/// Older releases do not name a request's pool. A capture never runs on the default stream, and on its own stream the
/// pool is that of the latest block. Before its first block, it shows in a cache that the failure did not flush.
fn inferred_pool(layout: &Layout, stream: i64) -> Pool {
    if stream == 0 {
        return Pool::default();
    }
    let mut latest = (Moment::START, Pool::default());
    let mut was_flushed = true;
    for segment in &layout.segments {
        let (span, blocks) = (&segment.span, layout.blocks_of(segment));
        if blocks.is_empty() && !span.pool.is_private() {
            was_flushed = false;
        }
        if span.stream == stream {
            for block in blocks {
                latest = latest.max((block.allocation.born, span.pool));
            }
        }
    }
    let (_, pool) = latest;
    if pool.is_private() || was_flushed {
        pool
    } else {
        NEW_POOL
    }
}

/// Visits the failures of one device in order.
pub struct Surveyor<'a> {
    present: Present<'a>,
    /// A failure with more blocks and segments than this is not laid out.
    effort_per_failure: usize,
    failures_left: usize,
    /// Private pools decide some verdicts, so they must be measured once at least.
    must_lay_out: bool,
    latest: FreeSpace,
}

impl<'a> Surveyor<'a> {
    pub fn new(history: &'a History, events: usize) -> Self {
        Self {
            present: Present::new(history),
            effort_per_failure: (events * EFFORT_PER_EVENT).max(MIN_EFFORT)
                / history.ooms.len().max(1),
            failures_left: history.ooms.len(),
            must_lay_out: history.segments.iter().any(|span| span.pool.is_private()),
            latest: FreeSpace::default(),
        }
    }

    /// For the next failure. One that is not laid out borrows the sums of the latest that was.
    pub fn next(&mut self, moment: Moment, size: u64, request: &Context) -> FreeSpace {
        let is_affordable = self.present.advance(moment) <= self.effort_per_failure;
        let is_wanted = is_affordable || self.must_lay_out || self.failures_left <= ALWAYS_LAID_OUT;
        self.failures_left -= 1;
        if !is_wanted || !self.present.history.has_segments {
            return FreeSpace {
                largest_gap: None,
                eligible: None,
                ..self.latest
            };
        }
        self.must_lay_out = false;
        self.latest = FreeSpace::of(&self.present.layout(moment), size, request);
        self.latest
    }
}

/// The blocks and spans present at ever later moments, found without a scan of the whole history for each.
struct Present<'a> {
    history: &'a History,
    /// These two also hold some that have ended since the last pruning.
    blocks: Vec<LaidBlock<'a>>,
    spans: Vec<&'a SegmentSpan>,
    next_block: usize,
    next_span: usize,
    count_at_pruning: usize,
}

impl<'a> Present<'a> {
    fn new(history: &'a History) -> Self {
        let untraced = (0..).zip(&history.allocations).skip(history.traced);
        Self {
            history,
            blocks: untraced
                .map(|(index, allocation)| LaidBlock { index, allocation })
                .collect(),
            spans: Vec::new(),
            next_block: 0,
            next_span: 0,
            count_at_pruning: 0,
        }
    }

    /// Returns about how many blocks and spans are present.
    fn advance(&mut self, moment: Moment) -> usize {
        while let Some(allocation) = self.history.traced().get(self.next_block)
            && allocation.born <= moment
        {
            if allocation.completed > moment {
                self.blocks.push(LaidBlock {
                    index: self.next_block as u32,
                    allocation,
                });
            }
            self.next_block += 1;
        }
        while let Some(span) = self.history.segments.get(self.next_span)
            && span.born <= moment
        {
            self.spans.push(span);
            self.next_span += 1;
        }
        // Pruning at each doubling costs a constant for each block.
        if self.blocks.len() + self.spans.len() > 2 * self.count_at_pruning {
            self.prune(moment);
        }
        self.count_at_pruning
    }

    fn prune(&mut self, moment: Moment) {
        self.blocks
            .retain(|block| block.allocation.completed > moment);
        self.spans.retain(|span| span.freed > moment);
        self.count_at_pruning = self.blocks.len() + self.spans.len();
    }

    fn layout(&mut self, moment: Moment) -> Layout<'a> {
        self.prune(moment);
        Layout::of(self.spans.iter().copied(), self.blocks.clone())
    }
}
