//! Times each stage through the library, best of five: `cargo bench --bench library -- FILE...`

use std::io::sink;
use std::time::{Duration, Instant};

use stormlog_peak::{Analysis, Diff, Format, Query, Style};

/// Prints one row, and returns what the last run made.
fn time<T>(stage: &str, mut run: impl FnMut() -> T) -> T {
    let mut timed = || {
        let start = Instant::now();
        let made = run();
        (start.elapsed(), made)
    };
    let best = (0..4).map(|_| timed().0).min().unwrap_or_default();
    let (last, made) = timed();
    print_row(stage, best.min(last));
    made
}

fn print_row(stage: &str, time: Duration) {
    println!("| {stage} | {:.1} ms |", time.as_secs_f64() * 1e3);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for path in std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with("--"))
    {
        println!("\n| {path} | Time |\n| --- | ---: |");
        let (query, style) = (Query::default(), Style::default());
        let analysis = time("`Analysis::open`", || Analysis::open(&path))?;
        // An analysis remembers the names that it has worked out, so only its first answer pays for them.
        let start = Instant::now();
        analysis.report(&query)?;
        print_row("`report`, first", start.elapsed());
        let report = time("`report`, again", || analysis.report(&query))?;
        time("`leaks`", || analysis.leaks(&query))?;
        let side = ("", report.breakdown.as_ref());
        time("`Diff::new`", || Diff::new(side, side));
        for format in Format::ALL {
            time(&format!("`write`, {format:?}"), || {
                report.write(format, &style, &mut sink())
            })?;
        }
    }
    Ok(())
}
