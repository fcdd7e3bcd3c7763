//! What a saved state says of its run, beside the blocks.

use crate::analysis::{Breakdown, DeviceSummary, Oom, Position, Report, State};
use crate::model::saved_format as format;
use crate::model::{Certainty, Evidence, LeftOut, Metric, Peaks, Phase, Prediction, Tensor, Text};
use crate::render::wording;

/// For a file with no device.
pub fn of_nothing() -> format::State {
    format::State {
        metric: Metric::default().name().into(),
        ..format::State::default()
    }
}

pub fn of(
    report: &Report,
    breakdown: &Breakdown,
    device: &DeviceSummary,
    state: &State,
) -> format::State {
    // They may be higher than any in the trace.
    let own = state.devices.iter().find(|own| own.device == device.device);
    let own_peaks = own.map_or(device.peaks, |own| own.peaks);
    let others = state
        .devices
        .iter()
        .filter(|other| other.device != device.device);
    let mut tensors = Vec::new();
    for block in &state.blocks {
        if let Some(known) = &state.names[block.names].tensor {
            tensors.push((block.address, tensor(known)));
        }
    }
    format::State {
        device: Some(breakdown.device.to_string()),
        metric: breakdown.metric.name().into(),
        event: breakdown.event,
        at_peak: breakdown.position == Position::Peak
            && own_peaks.get(breakdown.metric) == Some(breakdown.bytes()),
        events: device.events,
        has_history: device.has_history,
        has_segments: state.has_segments,
        cached: state.cached,
        peaks: peaks(&own_peaks),
        other_peaks: others
            .map(|other| (other.device.to_string(), peaks(&other.peaks)))
            .collect(),
        oom: report.oom().map(oom),
        phase: phase(&breakdown.phase),
        tensors,
        naming: state.frames.map(|frames| format::Naming {
            frames: frames.name().into(),
            full_paths: state.full_paths,
        }),
        certainty: state
            .devices
            .iter()
            .map(|each| (each.device.to_string(), certainty(each.certainty)))
            .collect(),
        lacks_gpu_memory: state.lacks_gpu_memory,
        inferred: inferred(state),
        prediction: report.prediction().map(prediction),
    }
}

fn inferred(state: &State) -> Vec<(String, Vec<u64>)> {
    let mut kinds = Vec::new();
    for evidence in Evidence::ALL {
        let addresses: Vec<u64> = state
            .blocks
            .iter()
            .filter(|block| state.names[block.names].evidence == Some(evidence))
            .map(|block| block.address)
            .collect();
        if !addresses.is_empty() {
            kinds.push((evidence.name().into(), addresses));
        }
    }
    kinds
}

fn peaks(
    &Peaks {
        allocated,
        active,
        requested,
        reserved,
    }: &Peaks,
) -> format::Peaks {
    format::Peaks {
        allocated,
        active,
        requested,
        reserved,
    }
}

fn certainty(certainty: Certainty) -> format::Certainty {
    match certainty {
        Certainty::Exact => format::Certainty::Exact,
        Certainty::UpTo(excess) => format::Certainty::UpTo(excess),
        Certainty::NoHistory => format::Certainty::NoHistory,
    }
}

/// With its verdict in words, since the trace that would show it is not stored.
pub fn oom(oom: &Oom) -> format::Oom {
    let shortage = &oom.shortage;
    format::Oom {
        advice: oom.advice.to_string(),
        allocated: shortage.allocated,
        cached: shortage.cached,
        cause: oom.cause.name().into(),
        device_free: shortage.device_free,
        event: oom.event,
        largest_gap: shortage.largest_gap,
        pending_free: shortage.pending_free,
        private_pools: shortage.private_pools,
        reserved: shortage.reserved,
        site: oom.site.to_string(),
        size: shortage.size,
        stack: oom.stack.iter().map(Text::to_string).collect(),
        verdict: wording::oom::explanation(oom),
    }
}

fn prediction(prediction: &Prediction) -> format::Prediction {
    let remarks = &prediction.remarks;
    format::Prediction {
        gpu: prediction.gpu.to_string(),
        capacity: prediction.capacity,
        fits: prediction.fits,
        needs: prediction.needs,
        overflow: prediction.overflow.map(|overflow| format::Overflow {
            allocated: overflow.allocated,
            failed_step: overflow.failed_step,
        }),
        cluster: remarks.cluster.map(|cluster| format::Cluster {
            world_size: cluster.world_size,
            rank: cluster.rank,
        }),
        stuck_at: remarks.stuck_at.as_ref().map(Text::to_string),
        last_guess: remarks.last_guess.as_ref().map(Text::to_string),
        guessed_shapes: remarks.guessed_shapes.iter().map(Text::to_string).collect(),
        left_out: remarks.left_out.iter().map(LeftOut::to_string).collect(),
    }
}

fn phase(phase: &Phase) -> format::Phase {
    format::Phase {
        stage: phase.stage.as_ref().map(Text::to_string),
        annotations: phase.annotations.iter().map(Text::to_string).collect(),
        compile_context: phase.compile_context.as_ref().map(Text::to_string),
        user_metadata: phase.user_metadata.as_ref().map(Text::to_string),
    }
}

fn tensor(tensor: &Tensor) -> format::Tensor {
    format::Tensor {
        name: tensor.name.as_ref().map(Text::to_string),
        shape: tensor.shape.clone(),
        dtype: tensor.dtype.to_string(),
        from_recorder: tensor.is_from_recorder,
    }
}
