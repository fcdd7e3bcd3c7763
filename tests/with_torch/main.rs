//! Runs each test of the Python files here under each interpreter of `STORMLOG_PEAK_PYTHONS`, a list like `PATH`
//! of Pythons that have a CUDA build of PyTorch. Without it these tests are reported as ignored.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/with_torch");

/// Such as `test_run.Fits.test_a_small_job_fits`.
fn test_names() -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(FOLDER).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_string_lossy();
        if !module.starts_with("test_") {
            continue;
        }
        let mut class = String::new();
        for line in fs::read_to_string(&path).unwrap().lines() {
            let name_after = |start: &str| Some(line.strip_prefix(start)?.split_once('(')?.0);
            if let Some(name) = name_after("class ") {
                class = name.into();
            } else if let Some(name) = name_after("    def test_") {
                names.push(format!("{module}.{class}.test_{name}"));
            }
        }
    }
    names.sort();
    names
}

fn run(python: &Path, name: &str) -> Result<Completion, Failed> {
    let output = Command::new(python)
        .args(["-B", "-m", "unittest", name])
        .current_dir(FOLDER)
        .env("STORMLOG_PEAK", env!("CARGO_BIN_EXE_stormlog-peak"))
        .output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    if log.trim_end().ends_with("(skipped=1)") {
        Ok(Completion::ignored())
    } else if output.status.success() {
        Ok(Completion::Completed)
    } else {
        Err(log.into())
    }
}

fn main() {
    let list = env::var_os("STORMLOG_PEAK_PYTHONS").filter(|list| !list.is_empty());
    let pythons: Vec<PathBuf> = list.iter().flat_map(env::split_paths).collect();
    let mut trials = Vec::new();
    for name in test_names() {
        if pythons.is_empty() {
            let skipped = Trial::test(&name, || Err("STORMLOG_PEAK_PYTHONS is not set".into()));
            trials.push(skipped.with_ignored_flag(true));
        }
        for (position, python) in pythons.iter().enumerate() {
            let (python, name) = (std::path::absolute(python).unwrap(), name.clone());
            trials.push(Trial::ignorable_test(
                format!("python{position}::{name}"),
                move || run(&python, &name),
            ));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
