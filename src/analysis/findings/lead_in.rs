//! The start of a trace that begins in the middle of a run, as a ring of events does once it is full.
//!
//! The trace does not show what made the blocks that are live at its start, so no cure can change them. While they
//! last, the cured program would seem to need more than it does in any whole step:
//!
//! ```text
//! marks            0           1           2
//! older logits  =======]
//! cured logits       [-----------]
//!                                [-----------]
//!               ^^^^^^^^ the lead-in, which does not count towards the new peak
//! ```

use crate::analysis::Leaks;
use crate::model::Moment;
use crate::replay::History;

/// A step's outputs may last through the next step, but no longer.
const MAX_STEPS: usize = 2;
/// The steps after the lead-in stand for it, so there must be at least as many of them.
const MIN_STEPS: usize = 2 * MAX_STEPS + 1;

/// The first moment after it. That is the trace's start if it has none.
pub fn end(history: &History, leaks: &Leaks) -> Moment {
    let steps = leaks.evidence.steps.as_ref();
    let Some(steps) = steps.filter(|steps| steps.marks.len() >= MIN_STEPS) else {
        return Moment::START;
    };
    let latest = steps.marks[MAX_STEPS - 1];
    let older = history.untraced().iter().filter(|block| block.is_older());
    let releases = older.map(|block| block.released);
    let in_lead_in = releases.filter(|&released| released <= latest);
    in_lead_in.max().unwrap_or(Moment::START)
}
