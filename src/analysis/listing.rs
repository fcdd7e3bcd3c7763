//! Where each live allocation lies and when it comes and goes. Only a full listing needs this much.

use super::{Live, Report};
use crate::model::{Moment, Pool};
use crate::replay::{Allocation, Layout};

/// In order of size, allocations lie all over the history. Copying this many at once lets those reads overlap.
const BATCH: usize = 256;

pub struct Provenance {
    pub live: Live,
    /// These three are `None` if the file has no segments.
    pub requested: Option<u64>,
    pub stream: Option<i64>,
    pub pool: Option<Pool>,
    /// These two are `None` if they lie outside the trace.
    pub alloc_event: Option<usize>,
    pub free_event: Option<usize>,
}

impl Report {
    /// Calls `visit` for each live allocation of the breakdown, in its order.
    pub(crate) fn list_live<E>(
        &self,
        mut visit: impl FnMut(Provenance) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(breakdown) = &self.breakdown else {
            return Ok(());
        };
        let history = &self.analysis.histories[breakdown.device_index];
        let layout = Layout::segments_only(history, breakdown.moment);
        for batch in breakdown.live.chunks(BATCH) {
            let allocations: Vec<Allocation> = batch
                .iter()
                .map(|live| history.allocations[live.index as usize])
                .collect();
            for (&live, allocation) in batch.iter().zip(allocations) {
                let segment = if history.has_segments {
                    layout.segment_at(allocation.address)
                } else {
                    None
                };
                visit(Provenance {
                    live,
                    requested: history.has_segments.then_some(allocation.requested),
                    stream: segment.map(|segment| segment.stream),
                    pool: segment.map(|segment| segment.pool),
                    alloc_event: allocation.born.event(),
                    free_event: if allocation.released == Moment::NEVER {
                        None
                    } else {
                        allocation.released.event()
                    },
                })?;
            }
        }
        Ok(())
    }
}
