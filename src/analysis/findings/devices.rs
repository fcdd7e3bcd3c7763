//! One device that holds far more than the others.

use super::finding::{Finding, Waste};
use super::proposal::Cost;
use crate::analysis::Analysis;

/// The stages of a pipeline differ by less than this factor, though the last one has the logits.
const FAR_MORE: u64 = 2;
/// A device with less than this part of the fullest one's memory has a stray tensor, and no share of the job.
const STRAY_SHARE: u64 = 100;

pub fn uneven(analysis: &Analysis, device: usize) -> Option<Finding> {
    let peak_of = |device: usize| analysis.histories[device].peaks.allocated;
    let others = (0..analysis.histories.len()).filter(|&other| other != device);
    let next = others.max_by_key(|&other| peak_of(other))?;
    let (peak, next_peak) = (peak_of(device), peak_of(next));
    if peak / FAR_MORE < next_peak
        || next_peak < peak / STRAY_SHARE
        || peak - next_peak < Cost::TradeOff.least_saving(peak)
    {
        return None;
    }
    let tables = &analysis.recording.tables;
    let waste = Waste::UnevenDevices {
        next: analysis.recording.devices[next].id.clone(),
        next_peak,
        uses_data_parallel: tables
            .frames()
            .any(|frame| tables.str(frame.file).ends_with("parallel_apply.py")),
    };
    Some(Finding::without_figure(waste, None))
}
