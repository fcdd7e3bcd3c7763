//! Runs the program in the foreground. A signal that is meant to end it must not end us, since the report follows.

use std::io;
use std::process::Command;

pub struct Ended {
    /// As a shell would report it.
    pub exit_code: u8,
    /// A signal that is meant to end the program came to us.
    pub was_interrupted: bool,
}

#[cfg(unix)]
pub fn run(mut command: Command) -> io::Result<Ended> {
    use std::os::unix::process::ExitStatusExt;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{Arc, OnceLock};

    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::{SignalsInfo, exfiltrator::WithOrigin};

    /// Shells add this to the number of the signal that ended a program.
    const KILLED_BY_SIGNAL: i32 = 128;
    const ENDING: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];
    /// While this is set, those signals end us. A handler cannot be taken back, so every run shares the one flag.
    static IS_IDLE: OnceLock<Arc<AtomicBool>> = OnceLock::new();

    // Under nohup, a hangup must stay ignored, in the program too.
    let is_in_terminal = io::IsTerminal::is_terminal(&io::stdout());
    let caught: Vec<i32> = ENDING
        .into_iter()
        .filter(|&signal| signal != SIGHUP || is_in_terminal)
        .collect();
    let mut signals = SignalsInfo::<WithOrigin>::new(caught.iter().chain(&[SIGCHLD]))?;
    let is_first_run = IS_IDLE.get().is_none();
    let is_idle = IS_IDLE.get_or_init(Arc::default);
    if is_first_run {
        for &signal in &caught {
            signal_hook::flag::register_conditional_default(signal, is_idle.clone())?;
        }
    }
    is_idle.store(false, Ordering::SeqCst);
    let mut was_interrupted = false;
    let mut child = command.spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        for origin in signals.wait() {
            was_interrupted |= origin.signal != SIGCHLD;
            // The terminal sends Ctrl-C to the program too, but `kill` and job schedulers may reach only us.
            if origin.signal != SIGCHLD && origin.process.is_some() {
                kill(
                    Pid::from_raw(child.id() as i32),
                    Signal::try_from(origin.signal)?,
                )?;
            }
        }
    };
    is_idle.store(true, Ordering::SeqCst);
    was_interrupted |= signals.pending().any(|origin| origin.signal != SIGCHLD);
    let code = status
        .code()
        .unwrap_or_else(|| KILLED_BY_SIGNAL + status.signal().unwrap_or(0));
    Ok(Ended {
        exit_code: code as u8,
        was_interrupted,
    })
}

/// An exit code that does not fit becomes 1. Interrupts are not noted, since only a prediction runs a program twice.
#[cfg(not(unix))]
pub fn run(mut command: Command) -> io::Result<Ended> {
    // The console sends Ctrl-C to the program too.
    ctrlc::set_handler(|| {}).map_err(io::Error::other)?;
    let code = command.status()?.code();
    Ok(Ended {
        exit_code: code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1),
        was_interrupted: false,
    })
}
