//! Searches on simulated memory curves, whose true answers are known.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::rehearsal::{Call, Identity, serve};
use super::*;
use crate::model::IndexMap;

const MIB: f64 = (1 << 20) as f64;
const GIB: f64 = 1024.0 * MIB;
const CAPACITY: u64 = 80 << 30;
/// No search may take more, however it is misled.
const MAX_TRIALS: usize = 48;

/// All sizes are bytes.
#[derive(Clone, Copy, Debug, Default)]
struct Job {
    fixed: f64,
    per_unit: f64,
    per_square: f64,
    /// The optimizer's peak, which the value does not change.
    flat: f64,
    /// The value is padded to a multiple of this, if it is not 0.
    padding: u64,
    /// The share that fragmentation always adds.
    overhead: f64,
    /// The most that it adds beyond that, by chance.
    noise: f64,
}

impl Job {
    fn trial(&self, value: u64) -> Trial {
        let size = value.next_multiple_of(self.padding.max(1)) as f64;
        let growing = (self.per_unit + self.per_square * size) * size;
        let requested = (self.fixed + growing).max(self.flat);
        let chance = (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as f64 / 1024.0;
        let pinned = (requested * (1.0 + self.overhead) + self.noise * chance) as u64;
        let usage = Usage {
            allocated: requested as u64,
            requested: requested as u64,
            reserved: pinned,
            pinned,
            traffic: (self.fixed + self.flat + 9.0 * growing) as u64,
            distinct_sizes: growing as u64,
            is_whole: true,
            ..Usage::default()
        };
        let finding = if pinned <= CAPACITY {
            Finding::Fits(usage)
        } else {
            Finding::TooLarge(usage)
        };
        Trial { value, finding }
    }
}

fn search(unit: u64, program: impl Fn(u64) -> Trial) -> Option<Fit> {
    search_with_requests(unit, program, |_| None)
}

fn search_with_requests(
    unit: u64,
    program: impl Fn(u64) -> Trial,
    requests: impl Fn(u64) -> Option<Requests>,
) -> Option<Fit> {
    let mut search = Search {
        capacity: CAPACITY,
        unit,
        trials: Vec::new(),
        requests: Vec::new(),
    };
    loop {
        match search.next() {
            Next::Try(value) => {
                assert!(value > 0 && value % unit == 0);
                assert!(search.trials.iter().all(|trial| trial.value != value));
                let values = || {
                    search
                        .trials
                        .iter()
                        .map(|trial| trial.value)
                        .collect::<Vec<_>>()
                };
                assert!(search.trials.len() < MAX_TRIALS, "{:?}", values());
                search.trials.push(program(value));
                search.requests.extend(requests(value));
            }
            Next::Conclude(conclusion) => {
                return Some(Fit::new("h100", search, conclusion, Remarks::default()));
            }
            Next::GiveUp => return None,
        }
    }
}

/// Checks that the answer is proved by its two trials.
fn solve(job: Job) -> Fit {
    let fit = search(1, |value| job.trial(value)).unwrap();
    let Conclusion::Largest { best, next } = fit.conclusion else {
        panic!("{:?}", fit.conclusion);
    };
    let verdict = |value| fit.trials.iter().find(|t| t.value == value)?.fits();
    assert_eq!(
        (verdict(best), next, verdict(next)),
        (Some(true), best + 1, Some(false))
    );
    fit
}

fn values(fit: &Fit) -> Vec<u64> {
    fit.trials.iter().map(|trial| trial.value).collect()
}

/// A job whose answer lies between 2 and 30,000. `square_share` of what grows up to there is quadratic.
fn job(square_share: impl Strategy<Value = f64>) -> impl Strategy<Value = Job> {
    (0.01..0.8, 1.0..10.3_f64, 0.0..0.15, square_share).prop_map(
        |(fixed_share, log_answer, overhead, square_share): (f64, f64, f64, f64)| {
            let (usable, answer) = (CAPACITY as f64 / (1.0 + overhead), log_answer.exp());
            let room = usable * (1.0 - fixed_share);
            Job {
                fixed: usable * fixed_share,
                per_unit: room * (1.0 - square_share) / answer,
                per_square: room * square_share / answer.powi(2),
                overhead,
                ..Job::default()
            }
        },
    )
}

fn is_near(found: f64, expected: f64) -> bool {
    (found - expected).abs() <= 0.01 * expected
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_line_takes_six_trials_and_gives_its_parts(job in job(Just(0.0))) {
        let fit = solve(job);
        prop_assert!(fit.trials.len() <= 6, "{:?}", values(&fit));
        let growth = fit.growth.unwrap();
        prop_assert!(is_near(growth.fixed as f64, job.fixed), "{growth:?}");
        prop_assert!(is_near(growth.per_unit as f64, job.per_unit), "{growth:?}");
        prop_assert_eq!(growth.per_square, 0.0);
    }

    #[test]
    fn a_parabola_takes_eight_trials_and_gives_its_parts(job in job(0.3..0.95)) {
        let fit = solve(job);
        prop_assert!(fit.trials.len() <= 8, "{:?}", values(&fit));
        // Two trials may settle a small answer, and cannot show a bend.
        if fit.trials.len() > 2 {
            let growth = fit.growth.unwrap();
            prop_assert!(is_near(growth.per_square, job.per_square), "{growth:?} {:?}", values(&fit));
        }
    }

    #[test]
    fn growth_that_the_optimizer_hides_takes_eight_trials(job in job(Just(0.0)), hidden in 0.0..0.9) {
        let usable = CAPACITY as f64 / (1.0 + job.overhead);
        let fit = solve(Job { flat: job.fixed + hidden * (usable - job.fixed), ..job });
        prop_assert!(fit.trials.len() <= 8, "{:?}", values(&fit));
        prop_assert_eq!(fit.growth.unwrap().per_square, 0.0);
    }

    #[test]
    fn noise_of_a_few_units_takes_few_more_trials(job in job(Just(0.0)), units in 0.0..3.0_f64) {
        let fit = solve(Job { noise: (units * job.per_unit).min(GIB), ..job });
        prop_assert!(fit.trials.len() <= 10, "{:?}", values(&fit));
    }

    #[test]
    fn fragmentation_takes_six_trials_once_the_requests_are_known(
        tensors in prop::collection::vec((1..2_000_000_u64, any::<usize>(), any::<bool>()), 20..60),
    ) {
        // Each tensor has so many bytes per unit, and may outlast an earlier one.
        let requests = |value: u64| {
            let (mut calls, mut live) = (Vec::new(), Vec::new());
            for (number, &(_, choice, frees)) in tensors.iter().enumerate() {
                calls.push(Call::Allocate { stream: 0 });
                live.push(number);
                if frees {
                    calls.push(Call::Free(live.swap_remove(choice % live.len())));
                }
            }
            let identities = (0..).map(|repeat| Identity { stack: 0, repeat });
            let mut sizes: IndexMap<_, _> = identities.zip(tensors.iter().map(|&(size, ..)| size * value)).collect();
            // As when PyTorch picks another kernel for large tensors.
            for repeat in 0..value.ilog2() as usize {
                calls.push(Call::Allocate { stream: 0 });
                sizes.insert(Identity { stack: 1, repeat }, 4);
            }
            Requests { value, calls, sizes }
        };
        let program = |value| {
            let Requests { calls, sizes, .. } = requests(value);
            // The peaks lead astray, since they count every tensor.
            let per_unit = (sizes.values().sum::<u64>() / value) as f64;
            let usage = *Job { per_unit, ..Job::default() }.trial(value).usage().unwrap();
            let finding = match serve(&calls, sizes.into_values(), CAPACITY) {
                Some(_) => Finding::Fits(usage),
                None => Finding::TooLarge(usage),
            };
            Trial { value, finding }
        };
        let fit = search_with_requests(1, program, |value| Some(requests(value))).unwrap();
        let is_proved = matches!(fit.conclusion, Conclusion::Largest { best, next } if next == best + 1);
        prop_assert!(is_proved && fit.trials.len() <= 6, "{:?}", values(&fit));
    }

    #[test]
    fn any_curve_ends_in_a_proved_answer(
        job in job(prop_oneof![Just(0.0), 0.0..1.0]),
        padding in prop_oneof![Just(1_u64), Just(8), Just(128)],
        flat in 0.0..60.0 * GIB,
        noise in 0.0..4.0 * GIB,
    ) {
        let job = Job { padding, flat, noise, ..job };
        prop_assume!((1..=8).all(|value| job.trial(value).fits() == Some(true)));
        solve(job);
    }
}

/// 1,246 fits.
fn plain() -> Job {
    Job {
        fixed: 2.1 * GIB,
        per_unit: 64.0 * MIB,
        ..Job::default()
    }
}

#[test]
fn a_peak_that_is_the_optimizers_does_not_bend_the_growth() {
    let job = Job {
        fixed: 1.6 * GIB,
        per_unit: 7.0 * MIB,
        per_square: 3072.0,
        flat: 2.7 * GIB,
        ..Job::default()
    };
    let trials = [8, 64, 2048, 1815, 1751, 1737, 1738].map(|value| job.trial(value));
    let growth = Growth::around(1737, &trials).unwrap();
    assert!(is_near(growth.fixed as f64, job.fixed), "{growth:?}");
    assert_eq!((growth.from, growth.to), (1737, 2048));
}

/// Searches a program that takes only some values.
fn choosy(job: Job, takes: impl Fn(u64) -> bool) -> Option<Fit> {
    search(1, |value| {
        if takes(value) {
            job.trial(value)
        } else {
            let finding = Finding::Fails;
            Trial { value, finding }
        }
    })
}

#[test]
fn a_program_that_refuses_some_values_gets_the_largest_that_it_takes() {
    let conclusion = |takes: fn(u64) -> bool| choosy(plain(), takes).unwrap().conclusion;
    let largest = |best, next| Conclusion::Largest { best, next };
    assert_eq!(conclusion(|value| value >= 100), largest(1246, 1247));
    assert_eq!(conclusion(|value| value % 4 == 0), largest(1244, 1248));
    assert_eq!(conclusion(|value| value % 64 == 0), largest(1216, 1280));
    let by_twelve = search(12, |value| plain().trial(value)).unwrap();
    assert_eq!(by_twelve.conclusion, largest(1236, 1248));
    assert!(choosy(plain(), |_| false).is_none());
}

#[test]
fn a_ceiling_is_found_and_not_taken_for_memory() {
    for best in [3, 100, 512, 1023, 1024] {
        let fit = choosy(plain(), |value| value <= best).unwrap();
        let next = best + 1;
        assert_eq!(fit.conclusion, Conclusion::FailsAbove { best, next });
        if best.is_power_of_two() {
            assert!(fit.trials.len() <= 8, "{:?}", values(&fit));
        }
    }
}

#[test]
fn nothing_fits_only_if_the_smallest_value_that_runs_does_not() {
    for flat in [0.0, 200.0 * GIB] {
        let job = Job {
            fixed: 90.0 * GIB,
            flat,
            ..plain()
        };
        for smallest in [1, 2] {
            let fit = choosy(job, |value| value >= smallest).unwrap();
            assert_eq!(fit.conclusion, Conclusion::NoneFits { smallest });
            assert!(fit.trials.len() <= 6, "{:?}", values(&fit));
        }
    }
}

#[test]
fn a_value_that_changes_nothing_or_stops_mattering_ends_the_search() {
    let capped = |most: u64| {
        let program = |value: u64| Trial {
            value,
            ..plain().trial(value.min(most))
        };
        search(1, program).unwrap()
    };
    assert_eq!(values(&capped(1)), [8, 64, 512]);
    assert_eq!(
        capped(1).conclusion,
        Conclusion::NoDifference { largest: 512 }
    );
    let level = capped(500);
    assert!(matches!(level.conclusion, Conclusion::LevelsOff { best } if best > 500));
    assert!(level.trials.len() <= 8, "{:?}", values(&level));
}
