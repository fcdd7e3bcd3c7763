//! Whether a job is predicted to fit.

use std::fmt;

use crate::model::units::size;
use crate::model::{Prediction, Text};
use crate::render::document::Section;

/// To follow a name or a title. Empty for a measurement.
pub fn mark(gpu: Option<&Text>) -> String {
    gpu.map_or(String::new(), |gpu| format!(" · predicted for {gpu}"))
}

pub fn section(prediction: &Prediction) -> Section<'static> {
    if prediction.fits == Some(true) {
        Section::Paragraph(prediction.to_string())
    } else {
        Section::Alert(vec![prediction.to_string()])
    }
}

impl fmt::Display for Prediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (gpu, needs, capacity) = (&self.gpu, size(self.needs), size(self.capacity));
        match self.fits {
            Some(true) => write!(
                f,
                "Predicted to fit {gpu}: it reserves {needs} of the {capacity} that it can get."
            ),
            Some(false) => write!(
                f,
                "Predicted not to fit {gpu}: it needs {needs} or more, and can get {capacity}."
            ),
            None => write!(
                f,
                "No prediction for {gpu}, since the program did not finish. So far it reserved {needs} of {capacity}."
            ),
        }
    }
}
