//! Prepares what the binary embeds: the page's script, the recorder and the stand-in.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const SCRIPT: &str = "src/render/page/script";
const RECORDER: &str = "python/recorder";
const RECORDER_PACKAGE: &str = "_stormlog_peak_recorder";
const STAND_IN: &str = "stand-in/src";

fn main() -> io::Result<()> {
    for folder in [SCRIPT, RECORDER, STAND_IN] {
        println!("cargo::rerun-if-changed={folder}");
    }
    let out = PathBuf::from(from_cargo("OUT_DIR"));
    fs::write(out.join("page.js"), join_script()?)?;
    let recorder = read_recorder()?;
    fs::write(out.join("recorder.rs"), format!("&{recorder:?}"))?;
    copy_for_wheel(&recorder, &out)?;
    build_stand_in(&out.join("stand_in.so"))
}

fn from_cargo(variable: &str) -> String {
    env::var(variable).unwrap_or_else(|_| panic!("Cargo sets {variable}"))
}

/// A page on `file://` cannot import, so its modules become one. `modules.txt` lists each after those that it
/// imports, and their top-level names are all distinct.
fn join_script() -> io::Result<String> {
    let folder = Path::new(SCRIPT);
    let mut script = String::new();
    for name in fs::read_to_string(folder.join("modules.txt"))?.lines() {
        append_module(&fs::read_to_string(folder.join(name))?, &mut script);
    }
    Ok(script)
}

/// Leaves out the module's imports, which may take several lines, and the word `export`.
fn append_module(module: &str, script: &mut String) {
    let mut is_in_import = false;
    for line in module.lines() {
        if is_in_import || line.starts_with("import ") {
            is_in_import = !line.ends_with(';');
        } else {
            script.push_str(line.strip_prefix("export ").unwrap_or(line));
            script.push('\n');
        }
    }
}

/// The path and the text of each Python file.
fn read_recorder() -> io::Result<Vec<(PathBuf, String)>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(RECORDER).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "py") {
            let name = path.strip_prefix(RECORDER).map_err(io::Error::other)?;
            files.push((name.to_owned(), fs::read_to_string(&path)?));
        }
    }
    Ok(files)
}

/// maturin takes packages from one folder of the source only, and so gets the recorder from here.
fn copy_for_wheel(recorder: &[(PathBuf, String)], out: &Path) -> io::Result<()> {
    // An earlier build may have left a file that is gone from the source.
    let package = out.join(RECORDER_PACKAGE);
    if package.exists() {
        fs::remove_dir_all(package)?;
    }
    for (name, text) in recorder {
        if name.starts_with(RECORDER_PACKAGE) {
            let path = out.join(name);
            fs::create_dir_all(path.parent().unwrap_or(out))?;
            fs::write(path, text)?;
        }
    }
    Ok(())
}

/// Cargo cannot make one crate's library a part of another's binary. The stand-in needs only std, so rustc will do.
fn build_stand_in(library: &Path) -> io::Result<()> {
    let target = from_cargo("TARGET");
    if !target.ends_with("-linux-gnu") {
        return fs::write(library, "");
    }
    let mut rustc = Command::new(from_cargo("RUSTC"));
    rustc
        .args([
            "--edition=2024",
            "--crate-type=cdylib",
            "--crate-name=stormlog_peak_stand_in",
        ])
        .args([
            "-Copt-level=2",
            "-Cpanic=abort",
            "-Cstrip=symbols",
            "--target",
            &target,
        ])
        // With the driver's own name, it is found for that even if a script replaces LD_LIBRARY_PATH.
        .arg("-Clink-arg=-Wl,-soname,libcuda.so.1")
        .arg(Path::new(STAND_IN).join("lib.rs"))
        .arg("-o")
        .arg(library);
    // A wheel is linked against an old glibc, and so must this be.
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if rustc.status()?.success() {
        Ok(())
    } else {
        Err(io::Error::other("the stand-in did not compile"))
    }
}
