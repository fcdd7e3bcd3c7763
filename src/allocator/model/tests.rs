//! Holds the model against what PyTorch's allocator did on the stand-in. `fixtures/allocator/record.py` wrote that down.

use std::collections::BTreeMap;
use std::fs;

use super::{Model, Ties};
use crate::allocator::MIB;
use crate::model::Settings;

const CAPACITY: u64 = 2048 * MIB;

fn fixture(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/allocator");
    fs::read_to_string(format!("{folder}/{name}")).unwrap()
}

fn settings(options: &str) -> Settings {
    let mut settings = Settings::default();
    for (name, value) in options.split(',').filter_map(|pair| pair.split_once(':')) {
        let bytes = value.parse::<u64>().ok().map(|number| number * MIB);
        match name {
            "expandable_segments" => settings.expandable_segments = value == "True",
            "max_split_size_mb" => settings.max_split_size = bytes,
            "max_non_split_rounding_mb" => settings.oversize_slack = bytes,
            "large_segment_size_mb" => settings.large_segment_size = bytes,
            "roundup_power2_divisions" => settings.divisions.fill(value.parse().unwrap()),
            "garbage_collection_threshold" => {}
            _ => panic!("{name} is no setting"),
        }
    }
    settings
}

/// The allocated and reserved peaks, the sums of both levels over all calls, and the number of failures.
fn outcome(calls: &str, mut model: Model) -> String {
    let mut blocks = Vec::new();
    let (mut allocated_peak, mut allocated_sum, mut reserved_sum) = (0, 0, 0);
    for call in calls.split(' ') {
        if let Some((size, stream)) = call.split_once('@') {
            blocks.push(model.allocate(size.parse().unwrap(), stream.parse().unwrap()));
        } else if call == "empty" {
            model.empty_cache();
        } else if let Some(block) = blocks[call[1..].parse::<usize>().unwrap()] {
            model.free(block);
        }
        allocated_peak = model.allocated.max(allocated_peak);
        allocated_sum += model.allocated;
        reserved_sum += model.reserved;
    }
    let failures = blocks.iter().filter(|block| block.is_none()).count();
    let reserved_peak = model.reserved_peak;
    format!("{allocated_peak} {reserved_peak} {allocated_sum} {reserved_sum} {failures}")
}

fn assert_agrees_with(file: &str, ties: Ties) {
    let recorded: BTreeMap<String, Vec<String>> = serde_json::from_str(&fixture(file)).unwrap();
    assert!(recorded.len() >= 8);
    let mut differences = Vec::new();
    for (options, outcomes) in &recorded {
        let with_failures = outcomes.iter().filter(|real| !real.ends_with(" 0"));
        assert!((1..outcomes.len()).contains(&with_failures.count()));
        for (seed, calls) in fixture("calls.txt").lines().enumerate() {
            let modelled = outcome(calls, Model::new(&settings(options), ties, CAPACITY));
            let real = &outcomes[seed];
            if modelled != *real {
                differences.push(format!("{options}, seed {seed}: {modelled}, not {real}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn the_model_does_what_pytorch_2_6_does() {
    assert_agrees_with("torch-2.6.json", Ties::LowestAddress);
}

#[test]
fn the_model_does_what_pytorch_2_16_does() {
    assert_agrees_with("torch-2.16.json", Ties::OldestSegment);
}

#[test]
fn a_request_of_any_size_fails_without_overflow() {
    let mut model = Model::new(&Settings::default(), Ties::LowestAddress, u64::MAX);
    assert!(model.allocate(u64::MAX, 0).is_none());
    assert_eq!(model.reserved_peak, 0);
}
