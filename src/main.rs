//! The `stormlog-peak` command.

fn main() -> std::process::ExitCode {
    stormlog_peak::cli::main()
}
