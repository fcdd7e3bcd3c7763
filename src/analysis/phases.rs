//! What the program was doing at a moment, and memory per annotation.

use std::cmp::Reverse;

use super::highest::Highest;
use crate::attribute::{Clues, Stage};
use crate::model::{Event, Metric, Moment, Phase, Text};
use crate::replay::{Annotation, History};

pub fn at(clues: &Clues, moment: Moment) -> Phase {
    let Some(event) = moment.event().map(|event| clues.events().at(event)) else {
        return Phase::default();
    };
    let tables = &clues.recording().tables;
    let innermost_first = clues
        .annotations()
        .iter()
        .rev()
        .filter(|annotation| annotation.is_open(moment));
    let mut annotations: Vec<Text> = innermost_first
        .take(Phase::MAX_ANNOTATIONS)
        .map(|annotation| tables.text(annotation.name))
        .collect();
    annotations.reverse();
    annotations.dedup();

    let context = tables.context(event.context());
    Phase {
        stage: stage_name(stage_at(clues, &event, moment)).map(Text::name),
        annotations,
        compile_context: tables.remark(context.compile_context),
        user_metadata: tables.remark(context.user_metadata),
    }
}

/// `event` is the one that led to `moment`.
fn stage_at(clues: &Clues, event: &Event, moment: Moment) -> Stage {
    let traced = clues.history.traced();
    let born_so_far = clues.history.born_by(moment);
    if born_so_far > 0 && traced[born_so_far - 1].born == moment {
        clues.stages().of_traced[born_so_far - 1]
    } else if clues.history.frees_repeat_allocations {
        // The event's stack tells of an earlier time.
        Stage::Other
    } else {
        clues.stack_facts(event.stack).stage
    }
}

fn stage_name(stage: Stage) -> Option<&'static str> {
    match stage {
        Stage::Setup => Some("setup"),
        Stage::Forward => Some("forward"),
        Stage::Backward => Some("backward"),
        Stage::Optimizer => Some("optimizer"),
        Stage::Other => None,
    }
}

/// All the occurrences of one annotation.
#[derive(Clone)]
pub struct PhaseRow {
    pub name: Text,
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
pub fn table(clues: &Clues, metric: Metric) -> Vec<PhaseRow> {
    let kinds = clues.annotations_by_kind();
    if kinds.is_empty() {
        return Vec::new();
    }
    let levels = clues.history.levels(metric);
    let highest = Highest::new(levels);
    let mut rows = Vec::new();
    for (name, annotations) in kinds {
        let peak_of = |annotation: &&Annotation| {
            highest.within(annotation.first.index(), annotation.last.index())
        };
        let peak = highest.among(annotations.iter().map(peak_of)).unwrap_or(0);
        let (mut wall, mut net) = (0u64, 0i64);
        for annotation in &annotations {
            wall = wall.saturating_add(annotation.wall);
            net = net.saturating_add(
                levels[annotation.last.index()] as i64 - levels[annotation.first.index()] as i64,
            );
        }
        rows.push(PhaseRow {
            name: Text::redacted(name),
            count: annotations.len(),
            wall_us: wall / 1000,
            peak: levels[peak],
            peak_event: Moment(peak as u32).event(),
            net,
            idle: idle_at(&clues.history, peak),
        });
    }
    rows.sort_by_key(|row| Reverse(row.peak));
    rows
}

fn idle_at(history: &History, moment: usize) -> Option<u64> {
    history.peaks.reserved?;
    Some(
        history.levels(Metric::Reserved)[moment]
            .saturating_sub(history.levels(Metric::Allocated)[moment]),
    )
}
