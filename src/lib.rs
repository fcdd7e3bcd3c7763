//! Tells a PyTorch user what filled the GPU: reads a memory snapshot or a profiler trace, replays it to the
//! byte, and folds the allocations live at the peak into a call tree.
//!
//! ```
//! use stormlog_peak::{Analysis, Format, Query, Style};
//!
//! let analysis = Analysis::open("fixtures/example.pickle.gz")?;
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
//! written in any [`Format`]. None of them prints or exits. Answers own their data, so they may outlive the analysis
//! and move between threads. Notes, verdicts and advice are enums, whose `Display` gives the words of the reports.
//!
//! A [`Query`] or a [`Style`] is made from its default:
//!
//! ```
//! use stormlog_peak::{Advice, Analysis, At, By, Query};
//!
//! let mut query = Query::default();
//! query.at = At::Oom;
//! query.by = By::Category;
//! let report = Analysis::open("fixtures/example.pickle.gz")?.report(&query)?;
//!
//! let oom = &report.files[0].devices[0].ooms[0];
//! if oom.advice != Advice::UseExpandableSegments {
//!     println!("{} {}", oom.verdict, oom.advice);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod allocator;
mod analysis;
mod attribute;
#[doc(hidden)]
pub mod cli;
mod launch;
mod model;
mod read;
mod render;
mod replay;

pub use analysis::{
    Advice, Allowance, Amount, Analysis, At, AttentionCode, Breakdown, By, Culprit, DeviceSummary,
    Diff, DiffSide, Excess, FileSummary, Finding, Gain, Gap, Gate, Growth, Inferred, Keeper, Lack,
    Leak, Leaks, Measured, ModelLibrary, Node, NodeId, Note, Oom, Proviso, Query, QueryError,
    Reason, Report, Rule, StepSource, StillToCome, Tree, Unjudged, Verdict, Waste,
};
pub use attribute::{CategoryRule, Expression, Label, Naming, Pattern};
pub use model::{
    Cause, Cluster, DeviceId, Evidence, Frames, LeftOut, Metric, Overflow, Peaks, Phase,
    Prediction, Remarks, Role, Shortage, Text,
};
pub use read::ReadError;
pub use render::{Format, Style};
