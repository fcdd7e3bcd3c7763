//! What the tests share: running the binary, and checks that hold for every report.

// `real_files` uses only part of this.
#![allow(dead_code)]

pub mod allocator;
pub mod exercise;
pub mod packing;
pub mod program;
pub mod recipe;
pub mod sums;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const MIB: u64 = 1 << 20;
pub const BINARY: &str = env!("CARGO_BIN_EXE_stormlog-peak");

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(name)
}

pub fn example() -> Vec<u8> {
    gunzip(&std::fs::read(fixture("example.pickle.gz")).unwrap())
}

pub fn gunzip(bytes: &[u8]) -> Vec<u8> {
    let mut decoder = flate2::write::GzDecoder::new(Vec::new());
    decoder.write_all(bytes).unwrap();
    decoder.finish().unwrap()
}

pub fn pickle(value: &Value) -> Vec<u8> {
    serde_pickle::to_vec(value, Default::default()).unwrap()
}

pub struct Run {
    pub code: Option<i32>,
    pub bytes: Vec<u8>,
    pub error: String,
}

impl Run {
    pub fn of(mut command: Command, input: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // The command may refuse its input before it has read it all.
            scope.spawn(move || drop(stdin.write_all(input)));
            child.wait_with_output().unwrap()
        });
        Self {
            code: output.status.code(),
            bytes: output.stdout,
            error: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.error);
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8(self.bytes.clone()).unwrap()
    }

    /// The text with its lines joined, for phrases that may wrap.
    pub fn prose(&self) -> String {
        self.text().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub fn json(&self) -> Value {
        let mut parser = serde_json::Deserializer::from_slice(&self.bytes);
        parser.disable_recursion_limit();
        serde::Deserialize::deserialize(&mut parser).unwrap()
    }
}

pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command
        .args(arguments)
        .env_remove("CLICOLOR_FORCE")
        .env_remove("NO_COLOR");
    command
}

/// Runs on `input`, given as standard input, and expects success.
#[track_caller]
pub fn run(input: &[u8], arguments: &[&str]) -> Run {
    Run::of(command(&[arguments, &["-"]].concat()), input).exits(0)
}

/// The JSON report on `input`, whose parts are checked to add up. Empty categories are taken out.
#[track_caller]
pub fn report(input: &[u8], arguments: &[&str]) -> Value {
    let mut report = run(input, &[arguments, &["--format", "json"]].concat()).json();
    sums::assert_json_adds_up(&report["breakdown"]);
    if let Some(Value::Object(categories)) = report.pointer_mut("/breakdown/categories") {
        assert!(categories.len() >= 11);
        categories.retain(|_, bytes| *bytes != 0);
    }
    report
}

/// A scratch folder in which commands run.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files
            .iter()
            .for_each(|(name, bytes)| folder.write(name, bytes));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.path("")).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        let mut command = command(arguments);
        command.current_dir(self.path(""));
        Run::of(command, b"")
    }

    /// Runs a shell script with the binary on its path.
    pub fn shell(&self, script: &str) -> Run {
        let path = format!(
            "{}:{}",
            Path::new(BINARY).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut shell = Command::new("bash");
        shell
            .args(["-eo", "pipefail", "-c", script])
            .env("PATH", path)
            .current_dir(self.path(""));
        Run::of(shell, b"")
    }
}

/// Every path of a JSON tree that has bytes of its own, as `a;b;c`, with those bytes.
pub fn leaves(tree: &Value) -> Vec<(String, u64)> {
    let mut found = Vec::new();
    for child in tree["children"].as_array().unwrap() {
        let name = child["name"].as_str().unwrap();
        found.extend(
            child["self_bytes"]
                .as_u64()
                .filter(|&own| own > 0)
                .map(|own| (name.to_owned(), own)),
        );
        found.extend(
            leaves(child)
                .into_iter()
                .map(|(path, bytes)| (format!("{name};{path}"), bytes)),
        );
    }
    found
}

/// The paths of a report's tree.
pub fn paths(report: &Value) -> Vec<String> {
    leaves(&report["breakdown"]["tree"])
        .into_iter()
        .map(|(path, _)| path)
        .collect()
}

pub fn notes(report: &Value) -> String {
    report["notes"].to_string()
}

/// Asserts that a text holds a part, and shows the text if not.
#[macro_export]
macro_rules! assert_has {
    ($text:expr, $part:expr) => {{
        let (text, part) = (&$text, &$part);
        assert!(text.contains(&part[..]), "`{part}` is not in:\n{text}");
    }};
}

/// The compressed data of an interactive report, as text.
pub fn page_data(page: &str) -> String {
    let parts = page
        .lines()
        .filter(|line| line.contains(" data-opens="))
        .map(|line| line.split(['<', '>']).nth(2).unwrap());
    let unpack = |part| {
        gunzip(&base64::Engine::decode(&base64::engine::general_purpose::STANDARD, part).unwrap())
    };
    parts
        .map(|part| String::from_utf8_lossy(&unpack(part)).into_owned())
        .collect()
}

/// Every node of a diff's JSON tree has no change.
pub fn assert_no_change(node: &Value) {
    assert_eq!(node["delta"], 0, "{}", node["name"]);
    node["children"]
        .as_array()
        .unwrap()
        .iter()
        .for_each(assert_no_change);
}

/// The `pickle` output reads back to the same breakdown and peaks.
pub fn assert_saves_whole(input: &[u8], arguments: &[&str]) {
    let original = report(input, arguments);
    let state = run(input, &[arguments, &["--format", "pickle"]].concat()).bytes;
    let by_module = |input, arguments: &[&str]| {
        report(input, &[arguments, &["--by", "module"]].concat())["breakdown"]["tree"].clone()
    };
    assert_eq!(by_module(&state, &[]), by_module(input, arguments));
    let saved = report(&state, &[]);
    for key in [
        "device",
        "metric",
        "event",
        "bytes",
        "blocks",
        "tree",
        "categories",
        "phase",
    ] {
        assert_eq!(
            saved["breakdown"][key], original["breakdown"][key],
            "{key} under {arguments:?}"
        );
    }
    let devices = original["files"][0]["devices"].as_array().unwrap();
    let shown = devices
        .iter()
        .find(|device| device["device"] == original["breakdown"]["device"]);
    assert_eq!(
        &saved["files"][0]["devices"][0]["peaks"],
        shown.map_or(&Value::Null, |device| &device["peaks"])
    );
}
