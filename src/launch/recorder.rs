//! Puts the recorder where every Python of the program will import it. `docs/recorder.md` describes it.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{Launch, LaunchError, prepend_path};
use crate::model::recorder_format::Target;

/// The files of `python/recorder`, each with its path below that folder.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/recorder.rs"));

pub fn install(launch: &Launch, kit: &Path, command: &mut Command) -> Result<(), LaunchError> {
    let root = kit.join("python");
    for (name, source) in FILES {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&root))?;
        fs::write(path, source)?;
    }
    prepend_path(command, "PYTHONPATH", &root)?;
    command.env("STORMLOG_PEAK_FOLDER", launch.folder);
    match launch.steps {
        Some(steps) => command.env("STORMLOG_PEAK_STEPS", steps.to_string()),
        None => command.env_remove("STORMLOG_PEAK_STEPS"),
    };
    if let Some(stand_in) = launch.stand_in {
        let target = Target {
            gpu: stand_in.gpu.name.into(),
            capacity: stand_in.capacity,
            first_run: launch.first_run.cloned(),
        };
        if let Some(steps) = stand_in.most_steps {
            command.env("STORMLOG_PEAK_MOST_STEPS", steps.to_string());
        }
        command.env("STORMLOG_PEAK_PATIENCE", stand_in.patience.to_string());
        command.env(
            "STORMLOG_PEAK_PREDICTION",
            serde_json::to_string(&target).map_err(std::io::Error::from)?,
        );
    }
    Ok(())
}
