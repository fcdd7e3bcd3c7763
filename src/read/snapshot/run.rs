//! Reads what the recorder added to a snapshot.

use crate::model::recorder_format::{self as format, VERSION};
use crate::model::{DeviceId, Ending, Peaks, Run, Target, Text};

/// Fails with the reason.
pub fn parse(json: &str) -> Result<Run, String> {
    let format::Versioned { version } =
        serde_json::from_str(json).map_err(|error| error.to_string())?;
    if version > VERSION {
        return Err(format!(
            "it has version {version}, which needs a later release of stormlog-peak"
        ));
    }
    let run: format::Run = serde_json::from_str(json).map_err(|error| error.to_string())?;
    Ok(Run {
        ending: match run.ended {
            format::Ending::Exit | format::Ending::Steps => Ending::Finished,
            format::Ending::OutOfMemory => Ending::OutOfMemory,
            format::Ending::Exception
            | format::Ending::Signal
            | format::Ending::Running
            | format::Ending::Stuck => Ending::Unfinished,
        },
        steps: run.steps,
        peaks: run
            .peaks
            .iter()
            .map(|stored| (DeviceId::Index(stored.device), peaks(stored)))
            .collect(),
        target: run.prediction.map(|target| Target {
            gpu: Text::redacted(&target.gpu),
            capacity: target.capacity,
        }),
    })
}

fn peaks(stored: &format::Peaks) -> Peaks {
    Peaks {
        allocated: stored.allocated,
        active: Some(stored.active),
        requested: Some(stored.requested),
        reserved: Some(stored.reserved),
    }
}
