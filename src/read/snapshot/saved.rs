//! Reads the JSON of a saved state into the model, and cleans its text: anyone may have written it.

use crate::model::saved_format::{self as format, State};
use crate::model::{
    Capabilities, Cause, Certainty, Cluster, Device, DeviceId, DevicePeaks, Evidence, Excerpt,
    Frames, JudgedOom, LeftOut, Map, Metric, Overflow, Peaks, Phase, Prediction, Recording,
    Remarks, Set, Shortage, StackId, Stacks, Tables, Tensor, Text, is_absolute,
};

/// No run has more guessed shapes, or leaves out more. The rest of a forged list is dropped.
const MAX_REMARKS: usize = 20;

/// Makes `recording`, which was read as a plain snapshot, the state that `json` describes. Fails with the reason.
pub fn adopt(recording: &mut Recording, json: &str, tables: &Tables) -> Result<(), String> {
    let state: State = serde_json::from_str(json).map_err(|error| error.to_string())?;
    let device: Option<DeviceId> = state.device.as_deref().map(str::parse).transpose()?;

    // The segments name their device only by an index, for PyTorch's readers.
    let numbered = std::mem::take(&mut recording.devices);
    if let Some(id) = &device {
        let mut held = Device::new(id.clone());
        for device in numbered {
            held.segments.extend(device.segments);
        }
        recording.devices.push(held);
    }
    for (address, stored) in &state.tensors {
        recording
            .tensors
            .by_address
            .insert(*address, tensor(stored));
    }
    recording.capabilities = Capabilities {
        has_segments: state.has_segments,
        stacks: stacks(&state, recording, tables),
        lost_input_shapes: is_version_1_of_a_trace(&state),
        lacks_gpu_memory: state.lacks_gpu_memory,
        ..Capabilities::default()
    };
    recording.excerpt = Some(Box::new(excerpt(&state, device)?));
    Ok(())
}

/// Such a state lacks input shapes, and reserved bytes too unless it was saved for them.
fn is_version_1_of_a_trace(state: &State) -> bool {
    state.naming.is_none() && !state.has_segments
}

fn stacks(state: &State, recording: &Recording, tables: &Tables) -> Stacks {
    let Some(naming) = &state.naming else {
        // Version 1 does not say, but some of its paths start at a root if they are whole.
        return Stacks::Finished {
            frames: None,
            full_paths: has_absolute_path(recording, tables),
        };
    };
    let frames = Frames::ALL
        .into_iter()
        .find(|frames| frames.name() == naming.frames);
    Stacks::Finished {
        frames: Some(frames.unwrap_or_default()),
        full_paths: naming.full_paths,
    }
}

fn has_absolute_path(recording: &Recording, tables: &Tables) -> bool {
    let blocks = recording.devices.iter().flat_map(Device::blocks);
    let stacks: Set<StackId> = blocks.map(|block| block.stack).collect();
    let mut frames = stacks.iter().flat_map(|&stack| tables.stack(stack));
    frames.any(|&frame| is_absolute(tables.str(tables.frame(frame).file)))
}

fn excerpt(state: &State, device: Option<DeviceId>) -> Result<Excerpt, String> {
    let metric = Metric::ALL
        .into_iter()
        .find(|metric| metric.name() == state.metric)
        .ok_or("its metric is unknown")?;
    let cached = if is_version_1_of_a_trace(state) && metric != Metric::Reserved {
        None
    } else {
        Some(state.cached)
    };
    Ok(Excerpt {
        metric,
        event: state.event,
        at_peak: state.at_peak,
        events: state.events,
        has_history: state.has_history,
        cached,
        devices: match device {
            Some(held) => devices(state, held),
            None => Vec::new(),
        },
        oom: state.oom.as_ref().map(oom),
        phase: phase(&state.phase),
        inferred: inferred(state),
        prediction: state.prediction.as_ref().map(prediction),
    })
}

/// Evidence of a kind that only a later release knows is dropped.
fn inferred(state: &State) -> Map<u64, Evidence> {
    let mut by_address = Map::default();
    for (name, addresses) in &state.inferred {
        if let Some(evidence) = Evidence::ALL.into_iter().find(|known| known.name() == name) {
            by_address.extend(addresses.iter().map(|&address| (address, evidence)));
        }
    }
    by_address
}

/// The peaks of `held`, and then those of the run's other devices.
fn devices(state: &State, held: DeviceId) -> Vec<DevicePeaks> {
    let certainties: Map<&str, format::Certainty> = state
        .certainty
        .iter()
        .map(|(name, certainty)| (name.as_str(), *certainty))
        .collect();
    let describe = |device: DeviceId, stored: &format::Peaks| DevicePeaks {
        certainty: certainty(state, certainties.get(device.to_string().as_str())),
        peaks: peaks(stored),
        device,
    };
    let mut devices = vec![describe(held, &state.peaks)];
    for (name, stored) in &state.other_peaks {
        if let Ok(device) = name.parse() {
            devices.push(describe(device, stored));
        }
    }
    devices
}

fn certainty(state: &State, stored: Option<&format::Certainty>) -> Certainty {
    match stored {
        Some(format::Certainty::Exact) => Certainty::Exact,
        Some(format::Certainty::UpTo(excess)) => Certainty::UpTo(*excess),
        Some(format::Certainty::NoHistory) => Certainty::NoHistory,
        None if state.has_history => Certainty::Exact,
        None => Certainty::NoHistory,
    }
}

fn peaks(stored: &format::Peaks) -> Peaks {
    Peaks {
        allocated: stored.allocated,
        active: stored.active,
        requested: stored.requested,
        reserved: stored.reserved,
    }
}

pub fn oom(stored: &format::Oom) -> JudgedOom {
    let cause = Cause::ALL
        .into_iter()
        .find(|cause| cause.name() == stored.cause);
    JudgedOom {
        event: stored.event,
        shortage: Shortage {
            size: stored.size,
            device_free: stored.device_free,
            allocated: stored.allocated,
            reserved: stored.reserved,
            pending_free: stored.pending_free,
            cached: stored.cached,
            private_pools: stored.private_pools,
            largest_gap: stored.largest_gap,
        },
        cause: cause.unwrap_or(Cause::Unknown),
        verdict: Text::redacted(&stored.verdict),
        advice: Text::redacted(&stored.advice),
        site: Text::redacted(&stored.site),
        stack: stored
            .stack
            .iter()
            .map(|step| Text::redacted(step))
            .collect(),
    }
}

fn prediction(stored: &format::Prediction) -> Prediction {
    let guessed_shapes = stored.guessed_shapes.iter().take(MAX_REMARKS);
    Prediction {
        gpu: Text::redacted(&stored.gpu),
        capacity: stored.capacity,
        fits: stored.fits,
        needs: stored.needs,
        overflow: stored.overflow.map(|overflow| Overflow {
            allocated: overflow.allocated,
            failed_step: overflow.failed_step,
        }),
        remarks: Remarks {
            cluster: stored.cluster.map(cluster),
            stuck_at: stored.stuck_at.as_deref().map(Text::redacted),
            last_guess: stored.last_guess.as_deref().map(Text::redacted),
            guessed_shapes: guessed_shapes.map(|site| Text::redacted(site)).collect(),
            left_out: left_out(&stored.left_out),
        },
    }
}

pub fn cluster(format::Cluster { world_size, rank }: format::Cluster) -> Cluster {
    Cluster { world_size, rank }
}

pub fn left_out(words: &[String]) -> Vec<LeftOut> {
    let words = words.iter().take(MAX_REMARKS);
    words.map(|word| LeftOut::named(word)).collect()
}

fn phase(stored: &format::Phase) -> Phase {
    let annotations = stored.annotations.iter().take(Phase::MAX_ANNOTATIONS);
    Phase {
        stage: stored.stage.as_deref().map(Text::redacted),
        annotations: annotations.map(|name| Text::redacted(name)).collect(),
        compile_context: stored.compile_context.as_deref().map(Text::redacted),
        user_metadata: stored.user_metadata.as_deref().map(Text::redacted),
    }
}

fn tensor(stored: &format::Tensor) -> Tensor {
    Tensor {
        name: stored.name.as_deref().map(Text::redacted),
        shape: stored.shape.clone(),
        dtype: Text::redacted(&stored.dtype),
        trainable: false,
        is_from_recorder: stored.from_recorder,
    }
}
