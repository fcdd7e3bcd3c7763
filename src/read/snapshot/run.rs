//! Reads what the recorder added to a snapshot.

use serde::de::DeserializeOwned;

use super::saved;
use crate::model::recorder_format::{self as format, VERSION};
use crate::model::{DeviceId, Ending, FirstRun, Frame, Peaks, Run, StackId, Tables, Target, Text};

/// The recorder writes no more stacks, nor frames in one. The rest of a forged note is dropped.
const MAX_STACKS: usize = 20;
const MAX_FRAMES: usize = 30;

/// Fails with the reason.
pub fn parse(json: &str) -> Result<format::Run, String> {
    parse_up_to(VERSION, json)
}

/// For each of the recorder's formats, whose version must be `newest` or earlier.
pub fn parse_up_to<T: DeserializeOwned>(newest: u64, json: &str) -> Result<T, String> {
    let format::Versioned { version } =
        serde_json::from_str(json).map_err(|error| error.to_string())?;
    if version > newest {
        return Err(format!(
            "it has version {version}, which needs a later release of stormlog-peak"
        ));
    }
    serde_json::from_str(json).map_err(|error| error.to_string())
}

/// The note's stacks join the recording's `tables`, so that they are named as any other.
pub fn adopt(note: &format::Run, tables: &mut Tables) -> Run {
    Run {
        ending: match note.ended {
            format::Ending::Exit | format::Ending::Steps => Ending::Finished,
            format::Ending::OutOfMemory => Ending::OutOfMemory,
            format::Ending::Exception
            | format::Ending::Signal
            | format::Ending::Running
            | format::Ending::Stuck => Ending::Unfinished,
        },
        steps: note.steps,
        peaks: note
            .peaks
            .iter()
            .map(|stored| (DeviceId::Index(stored.device), peaks(stored)))
            .collect(),
        target: note
            .prediction
            .as_ref()
            .map(|stored| target(note, stored, tables)),
    }
}

fn target(note: &format::Run, stored: &format::Target, tables: &mut Tables) -> Target {
    let mut stuck_at = None;
    if note.ended == format::Ending::Stuck {
        stuck_at = Some(stack(note.stuck_at.as_deref().unwrap_or(&[]), tables));
    }
    let guessed_shapes = note.guessed_shapes.iter().flatten().take(MAX_STACKS);
    Target {
        gpu: Text::redacted(&stored.gpu),
        capacity: stored.capacity,
        cluster: note.cluster.map(saved::cluster),
        stuck_at,
        last_guess: note.last_guess.as_ref().map(|frames| stack(frames, tables)),
        guessed_shapes: guessed_shapes.map(|frames| stack(frames, tables)).collect(),
        left_out: saved::left_out(note.left_out.as_deref().unwrap_or(&[])),
        first_run: stored.first_run.as_ref().map(|first| FirstRun {
            steps: first.steps,
            device: DeviceId::Index(first.device),
            oom: saved::oom(&first.oom),
        }),
    }
}

fn stack(stored: &[format::Frame], tables: &mut Tables) -> StackId {
    let mut frames = Vec::new();
    for frame in stored.iter().take(MAX_FRAMES) {
        let name = tables.add_str(frame.name.as_bytes());
        let file = tables.add_str(frame.filename.as_bytes());
        let line = frame.line.and_then(|line| u32::try_from(line).ok());
        frames.push(tables.add_frame(Frame::new(name, file, line.unwrap_or(0), None)));
    }
    tables.add_stack(&frames)
}

fn peaks(stored: &format::Peaks) -> Peaks {
    Peaks {
        allocated: stored.allocated,
        active: Some(stored.active),
        requested: Some(stored.requested),
        reserved: Some(stored.reserved),
    }
}
