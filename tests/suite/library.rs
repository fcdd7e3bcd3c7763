//! What the library promises of its answers, and the layering that `docs/architecture.md` describes.

use std::path::Path;

use stormlog_peak::{
    Advice, Analysis, By, Cause, Format, Frames, Lack, Query, Report, Style, Verdict,
};

const EXAMPLE: &str = "fixtures/example.pickle.gz";

fn written(report: &Report, format: Format) -> Vec<u8> {
    let mut bytes = Vec::new();
    report.write(format, &Style::default(), &mut bytes).unwrap();
    bytes
}

#[test]
fn a_report_outlives_its_analysis_and_moves_to_another_thread() {
    let analysis = Analysis::open(EXAMPLE).unwrap();
    let report = analysis.report(&Query::default()).unwrap();
    let here = Format::ALL.map(|format| written(&report, format));
    drop(analysis);
    let there = std::thread::spawn(move || Format::ALL.map(|format| written(&report, format)));
    assert!(here == there.join().unwrap());
}

#[test]
fn no_output_depends_on_what_the_analysis_was_asked_before() {
    let fresh = |format| {
        written(
            &Analysis::open(EXAMPLE)
                .unwrap()
                .report(&Query::default())
                .unwrap(),
            format,
        )
    };
    let analysis = Analysis::open(EXAMPLE).unwrap();
    let mut other = Query::default();
    other.at = "end".parse().unwrap();
    for frames in [Frames::All, Frames::Auto] {
        other.naming.frames = frames;
        for by in By::ALL {
            other.by = by;
            analysis.report(&other).unwrap();
        }
    }
    let report = analysis.report(&Query::default()).unwrap();
    for format in Format::ALL {
        assert!(
            written(&report, format) == fresh(format),
            "{format:?} differs"
        );
    }
}

#[test]
fn a_verdict_is_a_value_whose_figures_add_up() {
    let report = Analysis::open(EXAMPLE)
        .unwrap()
        .report(&Query::default())
        .unwrap();
    let oom = &report.files[0].devices[0].ooms[0];
    assert_eq!((oom.cause, &oom.advice), (Cause::Capacity, &Advice::Shrink));
    let Verdict::Full {
        free,
        cached,
        lack: Lack::Bytes(short),
    } = oom.verdict
    else {
        panic!(
            "the example's device is full, but the verdict is {:?}",
            oom.verdict
        );
    };
    assert_eq!(free + cached + short, oom.shortage.size);
}

#[test]
fn a_folder_imports_only_from_those_above_it_in_the_manual() {
    let manual = std::fs::read_to_string("docs/architecture.md").unwrap();
    let first_cells = manual
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let layers: Vec<&str> = first_cells.filter(|cell| *cell != "src/").collect();
    let folders = std::fs::read_dir("src")
        .unwrap()
        .filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(layers.len(), folders.count());

    for (position, layer) in layers.iter().enumerate() {
        assert_none_imports(&Path::new("src").join(layer), &layers[position + 1..]);
    }
}

fn assert_none_imports(folder: &Path, forbidden: &[&str]) {
    for entry in walkdir::WalkDir::new(folder)
        .into_iter()
        .map(Result::unwrap)
    {
        if entry
            .path()
            .extension()
            .is_some_and(|extension| extension == "rs")
        {
            let source = std::fs::read_to_string(entry.path()).unwrap();
            for name in forbidden {
                assert!(
                    !source.contains(&format!("crate::{name}")),
                    "{:?} imports {name}",
                    entry.path()
                );
            }
        }
    }
}
