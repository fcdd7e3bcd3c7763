//! The answer of `fit`.

use std::io::{self, Write};

use serde::Serialize;

use super::prediction::Remarks;
use super::{SCHEMA, write_line};
use crate::analysis::fit::{self, Conclusion};
use crate::render::wording;

#[derive(Serialize)]
struct Fit<'a> {
    schema: u32,
    gpu: &'a str,
    capacity: u64,
    best: Option<u64>,
    conclusion: &'static str,
    verdict: String,
    trials: Vec<Trial>,
    growth: Option<Growth>,
    #[serde(flatten)]
    remarks: Remarks<'a>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Trial {
    value: u64,
    fits: Option<bool>,
    peak: Option<u64>,
    reserved: Option<u64>,
    finished: bool,
}

#[derive(Serialize)]
struct Growth {
    fixed: u64,
    per_unit: u64,
    per_square: f64,
    from: u64,
    to: u64,
}

pub fn write(fit: &fit::Fit, out: &mut impl Write) -> io::Result<()> {
    let json = Fit {
        schema: SCHEMA,
        gpu: &fit.gpu,
        capacity: fit.capacity,
        best: fit.conclusion.best(),
        conclusion: match fit.conclusion {
            Conclusion::Largest { .. } => "largest",
            Conclusion::FailsAbove { .. } => "fails_above",
            Conclusion::LevelsOff { .. } => "levels_off",
            Conclusion::NoneFits { .. } => "none_fits",
            Conclusion::NoDifference { .. } => "no_difference",
        },
        verdict: wording::fit::headline(fit),
        trials: fit.trials.iter().map(trial).collect(),
        growth: fit.growth.map(|growth| Growth {
            fixed: growth.fixed,
            per_unit: growth.per_unit,
            per_square: growth.per_square,
            from: growth.from,
            to: growth.to,
        }),
        remarks: Remarks::new(&fit.remarks),
        notes: wording::fit::notes(fit),
    };
    write_line(&json, out)
}

fn trial(trial: &fit::Trial) -> Trial {
    let usage = trial.usage();
    Trial {
        value: trial.value,
        fits: trial.fits(),
        peak: usage.map(|usage| usage.allocated),
        reserved: usage.map(|usage| usage.reserved),
        finished: usage.is_some_and(|usage| usage.is_whole),
    }
}
