//! What a saved state says of its run, beside the blocks.

use crate::analysis::{Breakdown, DeviceSummary, Oom, Position, State};
use crate::model::saved_format as format;
use crate::model::{Certainty, Metric, Peaks, Phase, Tensor, Text};

/// For a file with no device.
pub fn of_nothing() -> format::State {
    format::State {
        metric: Metric::default().name().into(),
        ..format::State::default()
    }
}

pub fn of(
    breakdown: &Breakdown,
    device: &DeviceSummary,
    failure: Option<&Oom>,
    state: &State,
) -> format::State {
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
        at_peak: breakdown.position == Position::Peak,
        events: device.events,
        has_history: device.has_history,
        has_segments: state.has_segments,
        cached: state.cached,
        peaks: peaks(&device.peaks),
        other_peaks: others
            .map(|other| (other.device.to_string(), peaks(&other.peaks)))
            .collect(),
        oom: failure.map(oom),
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
    }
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

fn oom(oom: &Oom) -> format::Oom {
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
        verdict: oom.verdict.to_string(),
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
    }
}
