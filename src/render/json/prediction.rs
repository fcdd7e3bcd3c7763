//! A prediction's verdict, and what it rests on.

use serde::Serialize;

use crate::model::{self, LeftOut, Text};

#[derive(Serialize)]
pub struct Prediction<'a> {
    gpu: &'a str,
    capacity: u64,
    fits: Option<bool>,
    needs: u64,
    over: Option<u64>,
    would_fit: Option<Vec<&'static str>>,
    may_fit: Option<Vec<&'static str>>,
    failed_step: Option<u64>,
    #[serde(flatten)]
    remarks: Remarks<'a>,
}

impl<'a> Prediction<'a> {
    pub fn new(prediction: &'a model::Prediction) -> Self {
        Self {
            gpu: &prediction.gpu,
            capacity: prediction.capacity,
            fits: prediction.fits,
            needs: prediction.needs,
            over: prediction.over(),
            would_fit: prediction.would_fit(),
            may_fit: prediction.may_fit(),
            failed_step: prediction
                .overflow
                .and_then(|overflow| overflow.failed_step),
            remarks: Remarks::new(&prediction.remarks),
        }
    }
}

#[derive(Serialize)]
pub struct Remarks<'a> {
    exact: bool,
    guessed_shapes: &'a [Text],
    left_out: Vec<String>,
    stuck_at: Option<&'a str>,
    last_guess: Option<&'a str>,
    world_size: Option<u32>,
    rank: Option<u32>,
}

impl<'a> Remarks<'a> {
    pub fn new(remarks: &'a model::Remarks) -> Self {
        Self {
            exact: remarks.is_exact(),
            guessed_shapes: &remarks.guessed_shapes,
            left_out: remarks.left_out.iter().map(LeftOut::to_string).collect(),
            stuck_at: remarks.stuck_at.as_deref(),
            last_guess: remarks.last_guess.as_deref(),
            world_size: remarks.cluster.map(|cluster| cluster.world_size),
            rank: remarks.cluster.map(|cluster| cluster.rank),
        }
    }
}
