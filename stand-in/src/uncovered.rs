//! Reports the calls that the stand-in cannot answer truthfully.

use std::fs::OpenOptions;
use std::io::Write;

use crate::device;

/// Tells the launcher, once for each name, that a function was called and refused.
pub fn report(name: &str) {
    if !device::state().reported.insert(name.to_owned()) {
        return;
    }
    if append_problem(name).is_none() {
        let message = format!("stormlog-peak: The stand-in for the GPU does not cover {name}.\n");
        // With standard error closed too, the caller still gets its error code.
        let _ = std::io::stderr().write_all(message.as_bytes());
    }
}

fn append_problem(name: &str) -> Option<()> {
    let path = std::env::var_os("STORMLOG_PEAK_PROBLEMS")?;
    let file = OpenOptions::new().append(true).create(true).open(path);
    // One write, so that the lines of several processes do not mix.
    let line = format!("uncovered_call\t{name}\n");
    file.ok()?.write_all(line.as_bytes()).ok()
}

/// Exports functions that report themselves and return `$status`.
macro_rules! refuse {
    ($status:expr => $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> $crate::ffi::Status {
            $crate::uncovered::report(stringify!($name));
            $status
        }
    )*};
}
