//! Times each stage through the library, best of five: `cargo bench --bench library -- FILE...`

use std::io::sink;
use std::time::Instant;

use clap::ValueEnum;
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
    println!("| {stage} | {:.1} ms |", best.min(last).as_secs_f64() * 1e3);
    made
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for path in std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with("--"))
    {
        println!("\n| {path} | Time |\n| --- | ---: |");
        let (query, style) = (Query::default(), Style::default());
        let analysis = time("`Analysis::open`", || Analysis::open(&path))?;
        let report = time("`report`", || analysis.report(&query))?;
        time("`leaks`", || analysis.leaks(&query))?;
        let side = ("", report.breakdown.as_ref());
        time("`Diff::new`", || Diff::new(side, side));
        for &format in Format::value_variants() {
            time(&format!("`write`, {format:?}"), || {
                report.write(format, &style, &mut sink())
            })?;
        }
    }
    Ok(())
}
