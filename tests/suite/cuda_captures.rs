//! The reports against what PyTorch itself measured, in the captures that `fixtures/cuda/capture.py` makes.

use serde_json::Value;

use crate::support::{fixture, notes, report, run};

#[test]
fn peaks_verdicts_leaks_and_categories_are_pytorchs_own() {
    let mut scenarios = 0;
    for entry in std::fs::read_dir(fixture("cuda/captures")).unwrap() {
        let folder = entry.unwrap().path();
        let Ok(input) = std::fs::read(folder.join("snapshot.pickle.gz"))
            .or_else(|_| std::fs::read(folder.join("trace.json.gz")))
        else {
            continue;
        };
        let truth: Value =
            serde_json::from_slice(&std::fs::read(folder.join("truth.json")).unwrap()).unwrap();
        let (found, name) = (report(&input, &[]), folder.display());
        let device = found["files"][0]["devices"]
            .as_array()
            .unwrap()
            .iter()
            .find(|device| device["device"] == 0)
            .unwrap();
        assert!(!notes(&found).contains("inconsistent"), "{name}");
        for (metric, peak) in device["peaks"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|(_, peak)| !peak.is_null())
        {
            assert!(
                truth["covers_peak"] == false || *peak == truth["peaks"][metric],
                "{name}: {metric} is {peak}"
            );
        }
        assert_eq!(
            device["ooms"]
                .as_array()
                .unwrap()
                .last()
                .map_or(&Value::Null, |oom| &oom["cause"]),
            &truth["oom"]["cause"],
            "{name}"
        );
        let leaks = run(&input, &["leaks", "--format", "json"]).json();
        let leaked: u64 = leaks["leaks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|leak| leak["bytes_per_step"].as_u64().unwrap())
            .sum();
        assert_eq!(
            leaked,
            truth["leak_bytes_per_step"].as_u64().unwrap_or(0),
            "{name}"
        );
        if !truth["at_requested_peak"].is_null() {
            assert_categories_agree(&input, &truth);
        }
        scenarios += 1;
    }
    assert!(scenarios > 0);
}

/// On at least 95% of the bytes at the peak.
fn assert_categories_agree(input: &[u8], truth: &Value) {
    let csv = run(input, &["--format", "csv"]).bytes;
    let (mut agreed, mut all) = (0, 0);
    for row in csv::Reader::from_reader(&csv[..])
        .records()
        .map(Result::unwrap)
    {
        let (bytes, event) = (
            row[1].parse::<u64>().unwrap(),
            Value::from(row[10].parse::<u64>().ok()),
        );
        all += bytes;
        agreed += if truth["alloc_events"][&row[3]]
            .as_array()
            .is_some_and(|events| events.contains(&event))
        {
            bytes
        } else {
            0
        };
    }
    assert!(agreed * 100 >= all * 95, "{agreed} of {all}");
}
