//! A gate's rule and its verdict.

use std::fmt;

use super::LISTED;
use crate::analysis::{Allowance, Excess, Gap, Gate, Rule, Unjudged};
use crate::model::units::{grouped, size};
use crate::render::document::Section;

pub fn section(gate: &Gate) -> Section<'static> {
    if gate.is_passed() {
        Section::Paragraph(gate.to_string())
    } else {
        Section::Alert(vec![gate.to_string()])
    }
}

/// Whether it was passed, and if not, by how much and where.
impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((worst, others)) = self.exceeded.split_first() {
            exceeded(f, self.rule, worst, others)
        } else if let Some((first, others)) = self.unjudged.split_first() {
            unjudged(f, self.rule, first, others.len())
        } else {
            write!(f, "Within {}.", self.rule)
        }
    }
}

fn exceeded(
    f: &mut fmt::Formatter<'_>,
    rule: Rule,
    worst: &Excess,
    others: &[Excess],
) -> fmt::Result {
    let (over, exact, peak) = (size(worst.over), grouped(worst.over), size(worst.peak));
    write!(
        f,
        "Over {rule} by {over} ({exact} bytes): {} device {} peaks at {peak}",
        worst.path, worst.device
    )?;
    let (listed, rest) = others.split_at(others.len().min(LISTED - 1));
    for excess in listed {
        write!(
            f,
            "; {} device {} is over by {}",
            excess.path,
            excess.device,
            size(excess.over)
        )?;
    }
    if !rest.is_empty() {
        write!(f, "; {} more are over", rest.len())?;
    }
    f.write_str(".")
}

fn unjudged(
    f: &mut fmt::Formatter<'_>,
    rule: Rule,
    first: &Unjudged,
    others: usize,
) -> fmt::Result {
    write!(f, "Cannot check {rule}: {}", first.path)?;
    if let Some(device) = &first.device {
        write!(f, " device {device}")?;
    }
    write!(f, " {}.", first.reason)?;
    if others > 0 {
        write!(f, " {others} more cannot be checked either.")?;
    }
    Ok(())
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Budget(metric, bytes) => write!(f, "a budget of {} {metric}", size(*bytes)),
            Self::Increase(metric, allowance) => {
                write!(f, "an allowed increase of {allowance} {metric}")
            }
        }
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => f.write_str(&size(*bytes)),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable => f.write_str("could not be read"),
            Self::NoDevice => f.write_str("holds no device memory"),
            Self::NoGpuMemory => f.write_str("did not record the GPU's memory. To check the CPU's, add --device cpu"),
            Self::NoHistory => f.write_str("has no history, so its peak is not known"),
            Self::NoMetric(metric) => write!(f, "does not record {metric} bytes"),
            Self::OpenSizes { at_most } => {
                write!(f, "peaks at up to {} if max_split_size_mb was set, which it does not say", size(*at_most))
            }
            Self::NoMoment(why) => write!(f, "lacks that moment: {why}"),
            Self::SavedElsewhere => f.write_str(
                "was saved at another moment than its peak. Save it with this --metric, and without --at or --within",
            ),
            Self::NoBaseline => f.write_str("has nothing of its kind in the baseline to be compared with"),
        }
    }
}
