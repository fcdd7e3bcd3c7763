//! Whether a job that ran on the stand-in fits the GPU that it played.

use super::{Analysis, DeviceSummary, Report};
use crate::model::{Ending, Prediction, Run, Text};

impl Analysis {
    /// The GPU that the stand-in played, if the recording was made on it.
    pub(crate) fn predicted_for(&self) -> Option<Text> {
        if let Some(excerpt) = self.excerpt() {
            return Some(excerpt.prediction.as_ref()?.gpu.clone());
        }
        Some(self.recording.run.as_ref()?.target.as_ref()?.gpu.clone())
    }

    /// `devices` are the summaries of this file's.
    pub(super) fn prediction(&self, devices: &[DeviceSummary]) -> Option<Prediction> {
        if let Some(excerpt) = self.excerpt() {
            return excerpt.prediction.clone();
        }
        let run = self.recording.run.as_ref()?;
        let target = run.target.as_ref()?;
        let last_failure = devices.iter().find_map(|device| device.ooms.last());
        let fits = fits(run, last_failure.is_some());

        let peaks = self
            .run_devices()
            .iter()
            .filter_map(|device| device.peaks.reserved);
        let mut needs = peaks.max().unwrap_or(0);
        if let (Some(false), Some(failure)) = (fits, last_failure) {
            let held = failure
                .shortage
                .reserved
                .unwrap_or(failure.shortage.allocated);
            needs = needs.max(held.saturating_add(failure.shortage.size));
        }
        Some(Prediction {
            gpu: target.gpu.clone(),
            capacity: target.capacity,
            fits,
            needs,
        })
    }
}

/// A program may catch an out-of-memory and go on with a smaller batch. It has recovered only if it also trained:
/// one that skips every batch, or prints the error and exits, finishes too.
fn fits(run: &Run, ran_out: bool) -> Option<bool> {
    match run.ending {
        Ending::OutOfMemory => Some(false),
        Ending::Finished => Some(!ran_out || run.steps > 0),
        Ending::Unfinished if ran_out => Some(false),
        Ending::Unfinished => None,
    }
}

impl Report {
    /// For a program that failed in a way that its recordings do not show, as when one of its ranks was killed.
    pub(crate) fn withdraw_prediction_of_fit(&mut self) {
        for prediction in self
            .files
            .iter_mut()
            .filter_map(|file| file.prediction.as_mut())
        {
            prediction.fits.take_if(|fits| *fits);
        }
    }

    /// Set if the breakdown's file was made on the stand-in. A job fits only if every file of it does.
    pub fn prediction(&self) -> Option<&Prediction> {
        let shown = self.file().prediction.as_ref()?;
        let all = || {
            [shown].into_iter().chain(
                self.files
                    .iter()
                    .filter_map(|file| file.prediction.as_ref()),
            )
        };
        let failing = all().find(|prediction| prediction.fits == Some(false));
        failing
            .or_else(|| all().find(|prediction| prediction.fits.is_none()))
            .or(Some(shown))
    }
}
