//! Each out-of-memory of a device: how its memory stood, why the request failed, and what to do about it.

mod account;
mod findings;
mod first_step;
mod free_space;
mod judgement;
mod message;
mod outlook;
mod verdict;

pub use account::Account;
pub use findings::{Advice, Lack, Proviso, StillToCome, Verdict};
pub use message::judge as judge_message;

use std::sync::Arc;

use crate::allocator::Rules;
use crate::attribute::{Attribution, PathId};
use crate::model::{
    Cause, Device, Event, JudgedOom, Map, Metric, Moment, Recording, Shortage, Text,
};
use crate::replay::History;
use free_space::{Eligible, Surveyor};
use judgement::Judgement;
use verdict::Case;

/// A handler that reports a failure may make a few tensors, while a job that goes on makes hundreds.
const ALLOCATIONS_OF_HANDLER: usize = 32;

/// One failed request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Oom {
    /// Its number in the device's trace.
    pub event: usize,
    /// It happened in an earlier run, after which the program was run again without the GPU's limit. `event` is then
    /// a number in that run's trace, which the file does not hold.
    pub is_of_first_run: bool,
    /// The request, and the device's memory at that event.
    pub shortage: Shortage,
    /// Where the shortage's largest gap lies, if the blocks were laid out.
    pub(crate) eligible: Option<Eligible>,
    /// The kind of reason.
    pub cause: Cause,
    /// The reason, with the figures that show it.
    pub verdict: Verdict,
    /// What else a reader must know to judge how much has to change.
    pub provisos: Vec<Proviso>,
    /// The one next step.
    pub advice: Advice,
    /// The request's site and operator.
    pub site: Text,
    /// The request's call path, outermost first.
    pub stack: Arc<[Text]>,
}

impl Oom {
    pub(super) fn as_saved(saved: &JudgedOom, is_of_first_run: bool) -> Self {
        Self {
            event: saved.event,
            is_of_first_run,
            shortage: saved.shortage,
            eligible: None,
            cause: saved.cause,
            verdict: Verdict::AsSaved(saved.verdict.clone()),
            provisos: Vec::new(),
            advice: Advice::AsSaved(saved.advice.clone()),
            site: saved.site.clone(),
            stack: saved.stack.as_slice().into(),
        }
    }
}

/// The call that made a request. A loop that retries fails many times in the same one.
#[derive(Clone)]
struct Requester {
    site: Text,
    stack: Arc<[Text]>,
}

/// The number of the `oom` event from which the job did not recover, if there is one.
pub fn fatal_event(history: &History) -> Option<usize> {
    let &last = history.ooms.last()?;
    let later = history.traced - history.born_by(Moment::after(last));
    let is_fatal = history.has_history() && later <= ALLOCATIONS_OF_HANDLER;
    if is_fatal { Some(last) } else { None }
}

/// `most_reserved` is the highest peak of any device of the recording.
pub fn diagnose(
    recording: &Recording,
    device: &Device,
    history: &History,
    most_reserved: u64,
    attribution: &mut Attribution,
) -> Vec<Oom> {
    if history.ooms.is_empty() {
        return Vec::new();
    }
    let events = recording.events_of(device);
    let moments: Vec<Moment> = history
        .ooms
        .iter()
        .map(|&event| history.moment_after(event))
        .collect();
    let allocated = history.levels_at(Metric::Allocated, moments.clone());
    let active = history.levels_at(Metric::Active, moments.clone());
    let reserved = history
        .peaks
        .reserved
        .map(|_| history.levels_at(Metric::Reserved, moments.clone()));
    let rules = Rules::new(&recording.settings);
    let is_expandable = recording.settings.expandable_segments
        || history.segments.iter().any(|span| span.expandable);
    let for_plain_segments = Advice::for_plain_segments(recording);
    let mut surveyor = Surveyor::new(history, events.len());
    let mut requesters: Map<PathId, Requester> = Map::default();

    let mut ooms = Vec::new();
    for (place, &number) in history.ooms.iter().enumerate() {
        let event = &events.at(number);
        let context = recording.tables.context(event.context());
        let space = surveyor.next(moments[place], event.size, context);
        let reserved = reserved.as_ref().map(|reserved| reserved[place]);
        let cached = reserved.unwrap_or(0).saturating_sub(active[place]);
        let shortage = Shortage {
            size: event.size,
            device_free: Some(event.address).filter(|&free| free != Event::UNKNOWN_FREE),
            allocated: allocated[place],
            reserved,
            pending_free: active[place] - allocated[place],
            cached,
            private_pools: space.private_pools.min(cached),
            largest_gap: space.largest_gap,
        };
        let Judgement {
            cause,
            verdict,
            mut advice,
        } = match shortage.device_free {
            _ if history.skipped.is_some() => Judgement::without_events(),
            None => Judgement::without_free_bytes(&shortage, device),
            Some(free) => Case {
                shortage,
                free,
                reservation: rules.reservation_for(shortage.size, is_expandable),
                space,
                rules,
                is_expandable,
                most_reserved,
                total: None,
                outside: None,
                allowed: None,
                doubt: 0,
                cache_doubt: 0,
            }
            .judge(),
        };
        if advice == Advice::UseExpandableSegments {
            advice = for_plain_segments.clone();
        }

        let path = attribution.path_of_stack(event.stack, context.forward);
        let requester = requesters.entry(path).or_insert_with(|| {
            let path = attribution.labels().call_path(path);
            Requester {
                site: path.brief(),
                stack: path.spelled().into(),
            }
        });
        let Requester { site, stack } = requester.clone();
        ooms.push(Oom {
            event: number,
            is_of_first_run: false,
            shortage,
            eligible: space.eligible,
            cause,
            verdict,
            provisos: Vec::new(),
            advice,
            site,
            stack,
        });
    }
    ooms
}
