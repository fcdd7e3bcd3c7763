//! Runs the program in the foreground. A signal that is meant to end it must not end us, since the report follows.

use std::io;
use std::process::Command;

/// Returns the exit code as a shell would report it.
#[cfg(unix)]
pub fn run(mut command: Command) -> io::Result<u8> {
    use std::os::unix::process::ExitStatusExt;

    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::{SignalsInfo, exfiltrator::WithOrigin};

    /// Shells add this to the number of the signal that ended a program.
    const KILLED_BY_SIGNAL: i32 = 128;
    const ENDING: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];

    // Under nohup, a hangup must stay ignored, in the program too.
    let is_in_terminal = io::IsTerminal::is_terminal(&io::stdout());
    let caught: Vec<i32> = ENDING
        .into_iter()
        .filter(|&signal| signal != SIGHUP || is_in_terminal)
        .collect();
    let mut signals = SignalsInfo::<WithOrigin>::new(caught.iter().chain(&[SIGCHLD]))?;
    let mut child = command.spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        for origin in signals.wait() {
            // The terminal sends Ctrl-C to the program too, but `kill` and job schedulers may reach only us.
            if origin.signal != SIGCHLD && origin.process.is_some() {
                kill(
                    Pid::from_raw(child.id() as i32),
                    Signal::try_from(origin.signal)?,
                )?;
            }
        }
    };
    // From here on, these signals end us again.
    for signal in caught {
        signal_hook::flag::register_conditional_default(signal, std::sync::Arc::new(true.into()))?;
    }
    let code = status
        .code()
        .unwrap_or_else(|| KILLED_BY_SIGNAL + status.signal().unwrap_or(0));
    Ok(code as u8)
}

/// Returns the exit code, or 1 for one that does not fit.
#[cfg(not(unix))]
pub fn run(mut command: Command) -> io::Result<u8> {
    // The console sends Ctrl-C to the program too.
    ctrlc::set_handler(|| {}).map_err(io::Error::other)?;
    let code = command.status()?.code();
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}
