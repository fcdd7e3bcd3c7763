//! From what the user typed after `run` to a program and its arguments.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::LaunchError;

/// `typed` is not empty. A script, `-m` or `-c` is run by the Python that the user's shell would find.
pub fn resolve(typed: &[OsString]) -> Result<(OsString, Vec<OsString>), LaunchError> {
    let (first, rest) = (&typed[0], &typed[1..]);
    let not_found = || LaunchError::NotFound(first.to_string_lossy().into_owned());
    let is_script = Path::new(first).extension() == Some(OsStr::new("py"));
    if is_script && !Path::new(first).exists() {
        return Err(not_found());
    }
    if is_script || first == "-m" || first == "-c" {
        return Ok((python()?, typed.to_vec()));
    }
    if first.to_string_lossy().starts_with('-') {
        return Err(LaunchError::UnknownOption(
            first.to_string_lossy().into_owned(),
        ));
    }
    if is_on_path(first) {
        return Ok((first.clone(), rest.to_vec()));
    }
    // `train.sh` for `./train.sh`, or a script that is not marked as executable.
    if Path::new(first).is_file() && Path::new(first).extension() == Some(OsStr::new("sh")) {
        return Ok(("bash".into(), typed.to_vec()));
    }
    Err(not_found())
}

fn python() -> Result<OsString, LaunchError> {
    let mut names = ["python", "python3"].into_iter().map(OsString::from);
    names
        .find(|name| is_on_path(name))
        .ok_or(LaunchError::NoPython)
}

/// Also true of a path that leads to an executable.
fn is_on_path(program: &OsStr) -> bool {
    which::which(program).is_ok()
}
