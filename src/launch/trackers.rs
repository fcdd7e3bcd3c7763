//! Keeps a predicted run, whose losses are all made up, out of the user's experiment trackers.

use std::process::Command;

/// Each setting leaves the tracker's functions working. `WANDB_DISABLED` and the like are not
/// used, because with them Transformers refuses a script that asks for that tracker by name.
const SETTINGS: [(&str, &str); 9] = [
    ("WANDB_MODE", "disabled"),
    ("SWANLAB_MODE", "disabled"),
    ("COMET_AUTO_LOG_DISABLE", "1"),
    ("COMET_START_ONLINE", "0"),
    // The one mode without a server that both of Neptune's clients know.
    ("NEPTUNE_MODE", "offline"),
    ("CLEARML_OFFLINE_MODE", "1"),
    ("DVC_STUDIO_OFFLINE", "true"),
    // MLflow has no switch. It gets a store of its own in the working directory, which is thrown
    // away with the program's other files.
    ("MLFLOW_TRACKING_URI", "stormlog-peak-mlruns"),
    ("MLFLOW_ALLOW_FILE_STORE", "true"),
];

/// These name things on the real server, which the program would fail to find or would change.
const REMOVED: [&str; 3] = [
    "MLFLOW_RUN_ID",
    "MLFLOW_EXPERIMENT_ID",
    "MLFLOW_REGISTRY_URI",
];

/// Sets the variables that switch experiment trackers off, or keep them from their servers.
pub fn switch_off(command: &mut Command) {
    command.envs(SETTINGS);
    for variable in REMOVED {
        command.env_remove(variable);
    }
}
