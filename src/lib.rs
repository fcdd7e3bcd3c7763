//! Tells a PyTorch user what filled the GPU: reads a memory snapshot or a profiler trace, replays it to the
//! byte, and folds the allocations live at the peak into a call tree.
//!
//! ```
//! use stormlog_peak::{Analysis, Format, Query, Style};
//!
//! let analysis = Analysis::open("fixtures/simulated-oom.pickle.gz")?;
//! let report = analysis.report(&Query::default())?;
//!
//! let peak = report.breakdown.as_ref().expect("the file has a device");
//! assert_eq!(peak.bytes(), report.files[0].devices[0].peaks.allocated);
//! for (category, bytes) in &peak.categories {
//!     println!("{category}: {bytes} bytes");
//! }
//! report.write(Format::Text, &Style::default(), &mut std::io::stdout())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An [`Analysis`] is a replayed file. A [`Report`], [`Diff`] or [`Leaks`] is its answer to a [`Query`], and can be
//! written in any [`Format`]. None of them prints or exits.

mod analysis;
mod attribute;
#[doc(hidden)]
pub mod cli;
mod model;
mod read;
mod render;
mod replay;

pub use analysis::{
    Allowance, Amount, Analysis, At, Breakdown, By, Cause, DeviceSummary, Diff, Excess,
    FileSummary, Gap, Gate, Leak, Leaks, Measured, Node, NodeId, Oom, Query, QueryError, Report,
    Tree, Unjudged,
};
pub use attribute::{CategoryRule, Frames, Label, Naming, Pattern};
pub use model::{DeviceId, Metric, Peaks, Phase, Role};
pub use read::ReadError;
pub use render::{Format, Style};
