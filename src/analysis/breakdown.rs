//! What is live on one device at one moment.

use std::cmp::Reverse;

use super::grouping::{self, Share};
use super::modules::{self, ModuleRow};
use super::{Amount, Analysis, At, By, Note, Query, QueryError, Reserved, Tree, notes, phases};
use crate::allocator::Rules;
use crate::attribute::{Attribution, CallPath, Clues, Origin, describe_tensor};
use crate::model::{Action, DeviceId, IndexMap, IndexSet, Metric, Moment, Phase, Tensor, Text};
use crate::replay::{Allocation, History};

/// The category of reserved bytes that no block holds.
pub const CACHED: &str = "cached";

/// One live allocation.
#[derive(Clone, Copy)]
pub struct Live {
    /// What it adds to the breakdown's metric.
    pub bytes: u64,
    /// A copy, so that listing many in order of size does not jump about the history.
    address: u64,
    /// Its place in the history.
    pub(super) index: u32,
    /// Its place in [`Breakdown::groups`].
    pub group: u32,
}

impl Live {
    /// `None` for memory that is only counted, and is no one block.
    pub fn address(&self) -> Option<u64> {
        Some(self.address).filter(|&address| address != Allocation::UNTRACKED)
    }
}

/// Live allocations that are named alike in every way.
#[derive(Clone)]
pub struct Group {
    pub path: CallPath,
    pub category: Text,
    pub tensor: Option<Tensor>,
    /// Those of the operator that made them.
    pub input_shapes: Option<Text>,
    amount: Amount,
}

impl Group {
    /// Its tensor's name, shape and dtype, or else its input shapes.
    pub fn description(&self) -> Option<Text> {
        describe_tensor(self.tensor.as_ref(), self.input_shapes.as_ref())
    }

    pub fn tensor_name(&self) -> Option<&Text> {
        self.tensor.as_ref()?.name.as_ref()
    }

    /// Its tensor's name, or else its site.
    pub fn offender(&self) -> Text {
        self.tensor_name()
            .cloned()
            .unwrap_or_else(|| self.path.site().text())
    }
}

/// What kind of moment a breakdown shows.
#[derive(Clone, Debug, PartialEq)]
pub enum Position {
    Peak,
    PeakWithin(Text),
    Oom,
    /// The only state of a file with no history.
    Dump,
    Chosen,
}

/// The live allocations of one site, or of one named tensor.
pub struct Offender {
    pub name: Text,
    pub bytes: u64,
    pub blocks: u64,
    /// That of its largest allocation.
    pub path: CallPath,
}

/// What is live on one device at one moment.
#[derive(Clone)]
#[non_exhaustive]
pub struct Breakdown {
    /// The device that it shows.
    pub device: DeviceId,
    /// The counter that it adds up to.
    pub metric: Metric,
    /// The event that the state follows; `None` for the starting state, or with no history.
    pub event: Option<usize>,
    /// Its root holds the counter's value at that moment.
    pub tree: Tree,
    /// Bytes per category, largest first, without the empty ones.
    pub categories: Vec<(Text, u64)>,
    /// What the program was doing.
    pub phase: Phase,
    /// What the file cannot settle.
    pub notes: Vec<Note>,
    /// Position among the recording's devices.
    pub(super) device_index: usize,
    pub(crate) moment: Moment,
    pub(crate) position: Position,
    /// The device ran out of memory at some time.
    pub(super) ran_out: bool,
    /// Largest first, then by address.
    pub(crate) live: Vec<Live>,
    /// In the order of their first entries in `live`.
    pub(crate) groups: Vec<Group>,
    /// The allocation that the moment's event made.
    pub(crate) set_by: Option<Live>,
    /// Reserved bytes that no block holds; 0 under any other metric.
    pub(crate) cached: u64,
    /// Under `--metric reserved`, if the file has segments.
    pub(crate) reserved: Option<Reserved>,
    /// Under `--by module`.
    pub(crate) modules: Vec<ModuleRow>,
}

impl Breakdown {
    /// The counter's value at this moment.
    pub fn bytes(&self) -> u64 {
        self.tree.total().bytes
    }

    pub(crate) fn group(&self, live: &Live) -> &Group {
        &self.groups[live.group as usize]
    }

    /// Live bytes whose call path starts with this label.
    pub(super) fn bytes_under(&self, name: &str) -> u64 {
        let is_under = |group: &&Group| {
            group
                .path
                .steps()
                .next()
                .is_some_and(|first| first.name == name)
        };
        self.groups
            .iter()
            .filter(is_under)
            .map(|group| group.amount.bytes)
            .sum()
    }

    /// Largest first.
    pub(crate) fn offenders(&self) -> Vec<Offender> {
        let mut by_name: IndexMap<Text, Offender> = IndexMap::default();
        for group in &self.groups {
            let offender = by_name
                .entry(group.offender())
                .or_insert_with_key(|name| Offender {
                    name: name.clone(),
                    bytes: 0,
                    blocks: 0,
                    path: group.path.clone(),
                });
            offender.bytes += group.amount.bytes;
            offender.blocks += group.amount.blocks;
        }
        let mut offenders: Vec<Offender> = by_name.into_values().collect();
        offenders.sort_by(|a, b| b.bytes.cmp(&a.bytes).then_with(|| a.name.cmp(&b.name)));
        offenders
    }
}

impl Analysis {
    /// `None` if the file has no device.
    pub fn breakdown(&self, query: &Query) -> Result<Option<Breakdown>, QueryError> {
        match self.choose_device(query)? {
            Some(device) => self.breakdown_of(device, query).map(Some),
            None => Ok(None),
        }
    }

    pub(super) fn breakdown_of(
        &self,
        device: usize,
        query: &Query,
    ) -> Result<Breakdown, QueryError> {
        self.check_can_answer(query)?;
        self.with_attribution(device, &query.naming, |attribution| {
            let moment = self.choose_moment(&attribution.clues, query)?;
            Ok(self.break_down(attribution, query, moment))
        })
    }

    fn break_down(
        &self,
        attribution: &mut Attribution,
        query: &Query,
        moment: Moment,
    ) -> Breakdown {
        let (device, metric, excerpt) = (
            attribution.clues.device_index,
            self.metric(query),
            self.excerpt(),
        );
        let history = &self.histories[device];
        let Census {
            live,
            shares,
            made_now,
        } = Census::take(attribution, history, metric, moment);

        let (mut cached, mut reserved) = (0, None);
        if metric == Metric::Reserved {
            let held: u64 = shares.iter().map(|share| share.amount.bytes).sum();
            cached = self.level(device, metric, moment).saturating_sub(held);
            if history.has_segments {
                reserved = Some(Reserved::at(
                    history,
                    moment,
                    &Rules::new(&self.recording.settings),
                ));
            }
        }
        let mut breakdown = Breakdown {
            device: attribution.clues.device().id.clone(),
            metric,
            event: excerpt.map_or(moment.event(), |excerpt| excerpt.event),
            tree: grouping::tree(attribution, query, &shares, cached, reserved.as_ref()),
            categories: category_totals(attribution, &shares, cached),
            phase: match excerpt {
                Some(excerpt) => excerpt.phase.clone(),
                None => phases::at(&attribution.clues, moment),
            },
            notes: Vec::new(),
            device_index: device,
            moment,
            position: self.position(&attribution.clues, query, moment),
            ran_out: !history.ooms.is_empty()
                || excerpt.is_some_and(|excerpt| excerpt.oom.is_some()),
            set_by: made_now
                .and_then(|index| live.iter().find(|live| live.index == index).copied()),
            live,
            groups: shares
                .iter()
                .map(|share| group(attribution, share))
                .collect(),
            cached,
            reserved,
            modules: if query.by == By::Module {
                modules::table(attribution, &shares)
            } else {
                Vec::new()
            },
        };
        breakdown.notes = notes::of(self, &attribution.clues, &breakdown);
        breakdown
    }

    fn position(&self, clues: &Clues, query: &Query, moment: Moment) -> Position {
        if let Some(excerpt) = self.excerpt() {
            return if !excerpt.has_history {
                Position::Dump
            } else if excerpt.at_peak && excerpt.metric == self.metric(query) {
                Position::Peak
            } else {
                Position::Chosen
            };
        }
        if !clues.history.has_history() {
            Position::Dump
        } else if let Some(name) = &query.within {
            Position::PeakWithin(Text::verbatim(name))
        } else if query.at == At::Peak {
            Position::Peak
        } else if moment
            .event()
            .is_some_and(|event| clues.events()[event].action() == Action::Oom)
        {
            Position::Oom
        } else {
            Position::Chosen
        }
    }
}

/// The live allocations, one by one and summed.
struct Census {
    /// Largest first, then by address.
    live: Vec<Live>,
    /// In the order of their first entries in `live`.
    shares: Vec<Share>,
    /// The place in the history of the allocation that the moment's event made.
    made_now: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ShareKey {
    origin: Origin,
    is_pending: bool,
}

impl Census {
    fn take(
        attribution: &mut Attribution,
        history: &History,
        metric: Metric,
        moment: Moment,
    ) -> Self {
        // Allocations are named in the order in which they lie in memory, which is far quicker than by size.
        let mut keys: IndexSet<ShareKey> = IndexSet::default();
        let (mut live, mut made_now) = (Vec::new(), None);
        for (index, allocation) in (0..).zip(&history.allocations) {
            if !allocation.is_live(metric, moment) {
                continue;
            }
            let key = ShareKey {
                origin: attribution.origin(index as usize),
                is_pending: metric == Metric::Reserved && allocation.released <= moment,
            };
            let group = keys.insert_full(key).0 as u32;
            live.push(Live {
                bytes: allocation.bytes(metric),
                address: allocation.address,
                index,
                group,
            });
            if allocation.born == moment
                && !allocation.is_older()
                && allocation.known_address().is_some()
            {
                made_now.get_or_insert(index);
            }
        }
        live.sort_unstable_by_key(|live| (Reverse(live.bytes), live.address, live.index));

        let mut shares: Vec<Share> = Vec::with_capacity(keys.len());
        let mut share_of_key: Vec<Option<u32>> = vec![None; keys.len()];
        for live in &mut live {
            let key = live.group as usize;
            live.group = *share_of_key[key].get_or_insert_with(|| {
                let ShareKey { origin, is_pending } = keys[key];
                shares.push(Share {
                    origin,
                    is_pending,
                    amount: Amount::default(),
                });
                shares.len() as u32 - 1
            });
            shares[live.group as usize].amount += Amount::new(live.bytes, 1);
        }
        Self {
            live,
            shares,
            made_now,
        }
    }
}

fn group(attribution: &mut Attribution, share: &Share) -> Group {
    Group {
        path: attribution.labels().call_path(share.origin.path),
        category: attribution.category_name(share.origin.category).clone(),
        tensor: attribution.tensor(&share.origin).cloned(),
        input_shapes: attribution.input_shapes(&share.origin),
        amount: share.amount,
    }
}

fn category_totals(attribution: &Attribution, shares: &[Share], cached: u64) -> Vec<(Text, u64)> {
    let mut totals: IndexMap<Text, u64> = attribution
        .category_names()
        .map(|name| (name.clone(), 0))
        .collect();
    for share in shares {
        totals[share.origin.category.0 as usize] += share.amount.bytes;
    }
    *totals.entry(Text::name(CACHED)).or_default() += cached;
    totals.retain(|_, bytes| *bytes > 0);
    totals.sort_by(|name, bytes, other_name, other_bytes| {
        other_bytes.cmp(bytes).then(name.cmp(other_name))
    });
    totals.into_iter().collect()
}
