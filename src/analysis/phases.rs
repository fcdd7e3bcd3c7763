//! What the program was doing at a moment, and memory per annotation.

use std::cmp::Reverse;

use serde::Serialize;

use crate::attribute::{Attribution, Stage, scrub, scrub_remark};
use crate::model::{Metric, Moment, Phase, StrId};
use crate::replay::Annotation;

/// More annotations than this are open at once only when ends are missing; the innermost are kept.
const MAX_OPEN: usize = 16;

pub fn at(attribution: &Attribution, moment: Moment) -> Phase {
    let Some(event) = moment.event().map(|event| &attribution.events()[event]) else {
        return Phase::default();
    };
    let (history, tables) = (attribution.history, &attribution.recording.tables);
    let open = attribution
        .annotations
        .iter()
        .rev()
        .filter(|annotation| annotation.is_open(moment));
    let mut annotations: Vec<_> = open
        .take(MAX_OPEN)
        .map(|annotation| scrub(tables.str(annotation.name)))
        .collect();
    annotations.reverse();
    annotations.dedup();

    let latest = history
        .traced()
        .partition_point(|allocation| allocation.born <= moment)
        .checked_sub(1);
    let made_now = latest.filter(|&latest| history.allocations[latest].born == moment);
    let by_stack = || {
        attribution
            .stages
            .facts(&attribution.labeller, event.stack)
            .stage
    };
    let stage = match made_now.map_or_else(by_stack, |latest| attribution.stages.of_traced[latest])
    {
        _ if made_now.is_none() && history.frees_repeat_allocations => None,
        Stage::Setup => Some("setup"),
        Stage::Forward => Some("forward"),
        Stage::Backward => Some("backward"),
        Stage::Optimizer => Some("optimizer"),
        Stage::Other => None,
    };
    let context = tables.context(event.context());
    let text = |id: StrId| scrub_remark(tables.str(id));
    Phase {
        stage: stage.map(String::from),
        annotations,
        compile_context: text(context.compile_context),
        user_metadata: text(context.user_metadata),
    }
}

/// For one read back from a saved state, whose text anyone may have written.
pub fn cleaned(phase: &Phase) -> Phase {
    let [stage, compile_context, user_metadata] =
        [&phase.stage, &phase.compile_context, &phase.user_metadata]
            .map(|text| text.as_deref().map(scrub));
    Phase {
        stage,
        annotations: phase
            .annotations
            .iter()
            .take(MAX_OPEN)
            .map(|name| scrub(name))
            .collect(),
        compile_context,
        user_metadata,
    }
}

/// All the occurrences of one annotation.
#[derive(Serialize)]
pub struct PhaseRow {
    pub name: String,
    pub count: usize,
    /// Summed.
    pub wall_us: u64,
    /// The highest value of the metric inside any of them.
    pub peak: u64,
    /// The event that first reaches `peak`.
    pub peak_event: Option<usize>,
    /// What they leave behind, summed.
    pub net: i64,
    /// Reserved but not allocated, at `peak`.
    pub idle: Option<u64>,
}

/// Highest peak first.
pub fn table(attribution: &Attribution, metric: Metric) -> Vec<PhaseRow> {
    let (history, levels) = (attribution.history, attribution.history.levels(metric));
    let highest = Highest::new(levels);
    let row = |(name, annotations): (&str, Vec<&Annotation>)| {
        let peaks = annotations
            .iter()
            .map(|annotation| highest.within(annotation.first.index(), annotation.last.index()));
        let at = peaks
            .max_by_key(|&at| (levels[at], Reverse(at)))
            .unwrap_or(0);
        let net = annotations.iter().map(|annotation| {
            levels[annotation.last.index()] as i64 - levels[annotation.first.index()] as i64
        });
        let idle = || {
            history.levels(Metric::Reserved)[at]
                .saturating_sub(history.levels(Metric::Allocated)[at])
        };
        PhaseRow {
            name: scrub(name),
            count: annotations.len(),
            wall_us: annotations
                .iter()
                .map(|annotation| annotation.wall)
                .fold(0, u64::saturating_add)
                / 1000,
            peak: levels[at],
            peak_event: Moment(at as u32).event(),
            net: net.fold(0, i64::saturating_add),
            idle: history.peaks.reserved.map(|_| idle()),
        }
    };
    let mut rows: Vec<_> = attribution
        .annotations_by_kind()
        .into_iter()
        .map(row)
        .collect();
    rows.sort_by_key(|row| Reverse(row.peak));
    rows
}

/// Finds the first highest level of any range in logarithmic time, since annotations nest and overlap.
struct Highest<'a> {
    levels: &'a [u64],
    /// Entry `i` of tier `t` is the position of the first highest of the `FAN^(t + 1)` levels that it covers.
    tiers: Vec<Vec<usize>>,
}

const FAN: usize = 64;

impl<'a> Highest<'a> {
    fn new(levels: &'a [u64]) -> Self {
        let mut highest = Self {
            levels,
            tiers: Vec::new(),
        };
        let mut len = levels.len();
        while len > FAN {
            let below = highest.tiers.len();
            let tier = (0..len).step_by(FAN).map(|from| {
                highest
                    .scan(below, from, len.min(from + FAN), None)
                    .unwrap_or(0)
            });
            let tier: Vec<usize> = tier.collect();
            len = tier.len();
            highest.tiers.push(tier);
        }
        highest
    }

    /// The better of `best` and entries `from..to`, where depth 0 is the levels themselves.
    fn scan(&self, depth: usize, from: usize, to: usize, best: Option<usize>) -> Option<usize> {
        let positions = (from..to).map(|entry| {
            if depth == 0 {
                entry
            } else {
                self.tiers[depth - 1][entry]
            }
        });
        positions
            .chain(best)
            .max_by_key(|&position| (self.levels[position], Reverse(position)))
    }

    fn within(&self, first: usize, last: usize) -> usize {
        let (mut from, mut to, mut best) = (first, last + 1, None);
        for depth in 0..=self.tiers.len() {
            let (inner_from, inner_to) = (from.div_ceil(FAN), to / FAN);
            if depth == self.tiers.len() || inner_from >= inner_to {
                return self.scan(depth, from, to, best).unwrap_or(first);
            }
            best = self.scan(
                depth,
                from,
                inner_from * FAN,
                self.scan(depth, inner_to * FAN, to, best),
            );
            (from, to) = (inner_from, inner_to);
        }
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::first_highest;

    #[test]
    fn tiers_find_what_a_plain_scan_finds() {
        let levels: Vec<u64> = (0..9000u64)
            .map(|i| i.wrapping_mul(2_654_435_761) % 1009)
            .collect();
        let highest = Highest::new(&levels);
        for first in (0..levels.len()).step_by(331) {
            for last in (first..levels.len()).step_by(257) {
                assert_eq!(
                    highest.within(first, last),
                    first + first_highest(&levels[first..=last]).0.index()
                );
            }
        }
    }
}
