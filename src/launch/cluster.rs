//! Tells the recorder which rank of a job to play. `docs/clusters.md` describes what it does with that.

use std::process::Command;

use super::{LaunchError, StandIn};

/// The recorder sets these for the processes below it. A run inside a run must not inherit them.
const RECORDERS_OWN: [&str; 5] = [
    "STORMLOG_PEAK_COMMAND",
    "STORMLOG_PEAK_GPU_COUNT",
    "STORMLOG_PEAK_PEER_FOLDER",
    "STORMLOG_PEAK_PEER_ASKER",
    "STORMLOG_PEAK_PEER_AWAITED",
];

pub fn install(stand_in: StandIn, command: &mut Command) -> Result<(), LaunchError> {
    // Without a size, the rank is checked once torchrun or the program gives one.
    if let (Some(size), Some(rank)) = (stand_in.world_size, stand_in.rank)
        && rank >= size
    {
        return Err(LaunchError::Refused(format!(
            "there is no rank {rank} in a job of size {size}, since ranks count from 0"
        )));
    }
    for variable in RECORDERS_OWN {
        command.env_remove(variable);
    }
    set_or_remove(command, "STORMLOG_PEAK_WORLD_SIZE", stand_in.world_size);
    set_or_remove(command, "STORMLOG_PEAK_RANK", stand_in.rank);
    Ok(())
}

fn set_or_remove(command: &mut Command, variable: &str, value: Option<u32>) {
    match value {
        Some(value) => command.env(variable, value.to_string()),
        None => command.env_remove(variable),
    };
}
