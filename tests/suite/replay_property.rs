//! The replay against a simulated allocator that knows the true block sizes.

use std::io::Cursor;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stormlog_peak::{Analysis, At, Metric, Note, Query, Report};

use crate::support::allocator::{Allocator, Settings};
use crate::support::{MIB, pickle};

const METRICS: [Metric; 4] = [
    Metric::Allocated,
    Metric::Active,
    Metric::Requested,
    Metric::Reserved,
];

#[derive(Clone, Debug)]
enum Step {
    Alloc { size: u64, stream: u64, pool: u64 },
    Free(usize),
    Defer(usize),
    Complete(usize),
    EmptyCache,
    Checksum,
}

fn step() -> impl Strategy<Value = Step> {
    // Sizes near whole mebibytes leave remainders on both sides of the splitting rule.
    let size = prop_oneof![
        1..4096u64,
        1..=MIB + 600,
        (2..14u64, 0..MIB).prop_map(|(whole, less)| whole * MIB - less),
        MIB..70 * MIB
    ];
    prop_oneof![
        10 => (size, 0..3u64, 0..6u64).prop_map(|(size, stream, pool)| Step::Alloc { size, stream, pool: pool / 5 }),
        6 => any::<usize>().prop_map(Step::Free),
        2 => any::<usize>().prop_map(Step::Defer),
        2 => any::<usize>().prop_map(Step::Complete),
        1 => Just(Step::EmptyCache),
        1 => Just(Step::Checksum),
    ]
}

fn settings() -> impl Strategy<Value = Settings> {
    let divisions = prop_oneof![3 => Just(0), 1 => Just(1), 1 => Just(4), 1 => Just(16)];
    (0..3, divisions).prop_map(|(mode, divisions)| Settings {
        expandable: mode == 1,
        max_split_size: (mode == 2).then_some(32 * MIB),
        divisions,
        padding: 0,
    })
}

fn simulate(settings: Settings, steps: &[Step]) -> Allocator {
    let mut gpu = Allocator::default();
    gpu.settings = settings;
    let (mut live, mut pending) = (vec![gpu.alloc(512)], Vec::new());
    let pick = |blocks: &mut Vec<u64>, index: usize| {
        (!blocks.is_empty()).then(|| blocks.swap_remove(index % blocks.len()))
    };
    for step in steps {
        match *step {
            Step::Alloc { size, stream, pool } => {
                (gpu.stream, gpu.pool) = (stream, pool);
                live.push(gpu.alloc(size));
            }
            Step::Free(index) => pick(&mut live, index)
                .into_iter()
                .for_each(|block| gpu.free(block)),
            Step::Defer(index) => {
                pending.extend(pick(&mut live, index).inspect(|&block| gpu.request_free(block)))
            }
            Step::Complete(index) => pick(&mut pending, index)
                .into_iter()
                .for_each(|block| gpu.complete_free(block)),
            Step::EmptyCache => gpu.empty_cache(),
            Step::Checksum => gpu.checksum(),
        }
    }
    // However the ring is cut, it keeps a history with both halves of a free.
    let last = gpu.alloc(512);
    gpu.free(last);
    gpu
}

fn report_at(analysis: &Analysis, at: At, metric: Metric) -> Report {
    let mut query = Query::default();
    query.at = at;
    query.metric = Some(metric);
    analysis.report(&query).unwrap()
}

/// How much higher the report says that its figure may be.
fn open_bytes(report: &Report) -> u64 {
    let stated = report.notes.iter().find_map(|note| match note {
        Note::OpenRounding { at_most, .. } => Some(*at_most),
        _ => None,
    });
    stated.unwrap_or(0)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_counter_is_exact_or_says_how_far_it_may_be_off(
        settings in settings(),
        steps in prop::collection::vec(step(), 1..120),
        cut in prop_oneof![Just(0.0), 0.0..1.0],
    ) {
        let gpu = simulate(settings, &steps);
        let skipped = (cut * (gpu.events.len() - 3) as f64) as usize;
        let analysis = Analysis::read("simulated", Cursor::new(pickle(&gpu.snapshot(skipped)))).unwrap();
        let window = &gpu.counters[skipped.saturating_sub(1)..];
        let is_settled = open_bytes(&report_at(&analysis, At::Start, Metric::Active)) == 0;
        prop_assert!(is_settled || skipped > 0);

        for (column, metric) in METRICS.into_iter().enumerate() {
            let moments = (0..gpu.events.len() - skipped).step_by(7).map(|event| (At::Event(event), gpu.counters[skipped + event][column]));
            let peak = (is_settled || column >= 2).then(|| (At::Peak, window.iter().map(|counters| counters[column]).max().unwrap()));
            for (at, truth) in moments.chain(peak) {
                let report = report_at(&analysis, at, metric);
                let is_inconsistency = |note: &Note| matches!(note, Note::Inconsistent { .. } | Note::SegmentsSkipped);
                prop_assert!(!report.notes.iter().any(is_inconsistency), "{:?}", report.notes);
                let open = open_bytes(&report);
                let bytes = report.breakdown.unwrap().bytes();
                prop_assert!((bytes..=bytes + open).contains(&truth), "{metric} at {at:?} is {bytes}, not {truth}");
                prop_assert!(at != At::Peak || report.files[0].devices[0].peaks.get(metric) == Some(truth));
            }
        }
    }
}
