//! Joins the modules of the page's script into one, since a page on `file://` cannot import.
//!
//! `modules.txt` lists each module after those that it imports, and their top-level names are all distinct.

use std::path::Path;
use std::{env, fs, io};

const SCRIPT_DIRECTORY: &str = "src/render/page/script";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={SCRIPT_DIRECTORY}");
    let directory = Path::new(SCRIPT_DIRECTORY);
    let mut script = String::new();
    for name in fs::read_to_string(directory.join("modules.txt"))?.lines() {
        append(&fs::read_to_string(directory.join(name))?, &mut script);
    }
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("page.js"), script)
}

/// Leaves out the module's imports, which may take several lines, and the word `export`.
fn append(module: &str, script: &mut String) {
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
