//! What is live on one device at one moment.

use std::cmp::Reverse;

use super::modules::ModuleRow;
use super::reserved::Reserved;
use super::{Analysis, At, By, Query, QueryError, Tree, grouping, modules, phases};
use crate::attribute::{Attribution, Category, LabelId, PathId};
use crate::model::{Action, DeviceId, IndexMap, Map, Metric, Moment, Phase};
use crate::replay::Allocation;

/// The category of reserved bytes that no block holds.
pub const CACHED: &str = "cached";

/// One live allocation.
#[derive(Clone, Copy)]
pub struct Live {
    /// What it adds to the breakdown's metric.
    pub bytes: u64,
    /// A copy, so that listing many in order of size does not jump about the history.
    pub address: u64,
    /// Its place in the history.
    pub index: u32,
    pub category: Category,
    pub path: PathId,
}

/// What kind of moment a breakdown shows.
#[derive(Clone, Debug, PartialEq)]
pub enum Position {
    Peak,
    PeakWithin(String),
    Oom,
    /// The only state of a file with no history.
    Dump,
    Chosen,
}

/// The live allocations of one site, or of one named tensor.
pub struct Offender {
    pub name: String,
    pub bytes: u64,
    pub blocks: u64,
    /// Its largest allocation.
    pub largest: Live,
}

/// What is live on one device at one moment.
pub struct Breakdown<'a> {
    /// The device that it shows.
    pub device: DeviceId,
    /// The counter that it adds up to.
    pub metric: Metric,
    /// The event that the state follows; `None` for the starting state, or with no history.
    pub event: Option<usize>,
    /// Its root holds the counter's value at that moment.
    pub tree: Tree,
    /// Bytes per category, largest first, without the empty ones.
    pub categories: Vec<(String, u64)>,
    /// What the program was doing.
    pub phase: Phase,
    pub(crate) analysis: &'a Analysis,
    /// Position among the recording's devices.
    pub(crate) device_index: usize,
    pub(crate) attribution: Attribution<'a>,
    pub(crate) moment: Moment,
    pub(crate) position: Position,
    /// Largest first, then by address.
    pub(crate) live: Vec<Live>,
    /// The allocation that the moment's event made.
    pub(crate) set_by: Option<Live>,
    /// Under `--metric reserved`, if the file has segments.
    pub(crate) reserved: Option<Reserved>,
    /// Under `--by module`.
    pub(crate) modules: Vec<ModuleRow>,
}

impl Analysis {
    /// `None` if the file has no device.
    pub fn breakdown(&self, query: &Query) -> Result<Option<Breakdown<'_>>, QueryError> {
        self.choose_device(query)?
            .map(|device| self.breakdown_of(device, query))
            .transpose()
    }

    pub(crate) fn breakdown_of(
        &self,
        device: usize,
        query: &Query,
    ) -> Result<Breakdown<'_>, QueryError> {
        let (history, metric, saved) = (
            &self.histories[device],
            self.metric(query),
            self.recording.saved(),
        );
        self.check_saved_state_can_answer(query)?;
        let mut attribution = self.attribution(device, &query.naming);
        let moment = self.choose_moment(&attribution, query)?;

        let mut live = Vec::new();
        for (index, allocation) in history.allocations.iter().enumerate() {
            if allocation.is_live(metric, moment) {
                let (category, path) = (attribution.category(index), attribution.path(allocation));
                live.push(Live {
                    bytes: allocation.bytes(metric),
                    address: allocation.address,
                    index: index as u32,
                    category,
                    path,
                });
            }
        }
        let was_made_now = |live: &&Live| {
            let allocation = &history.allocations[live.index as usize];
            allocation.born == moment
                && !allocation.is_older()
                && allocation.known_address().is_some()
        };
        let set_by = live.iter().find(was_made_now).copied();
        live.sort_unstable_by_key(|live| (Reverse(live.bytes), live.address, live.index));

        let held: u64 = live.iter().map(|live| live.bytes).sum();
        let page_size = self.recording.settings.large_segment();
        let reserved = (metric == Metric::Reserved && history.has_segments)
            .then(|| Reserved::at(history, moment, page_size));
        let cached = if metric == Metric::Reserved {
            self.level(device, metric, moment).saturating_sub(held)
        } else {
            0
        };
        let is_oom = moment
            .event()
            .is_some_and(|event| attribution.events()[event].action() == Action::Oom);
        let position = match (saved, &query.within, query.at) {
            (Some(saved), ..) if !saved.has_history => Position::Dump,
            (Some(saved), ..) if saved.at_peak && saved.metric == metric => Position::Peak,
            (Some(_), ..) => Position::Chosen,
            _ if !history.has_history() => Position::Dump,
            (_, Some(name), _) => Position::PeakWithin(name.clone()),
            (_, _, At::Peak) => Position::Peak,
            _ if is_oom => Position::Oom,
            _ => Position::Chosen,
        };
        Ok(Breakdown {
            device: attribution.device.id.clone(),
            metric,
            event: saved.map_or(moment.event(), |saved| saved.event),
            categories: category_totals(&attribution, &live, cached),
            phase: saved.map_or_else(
                || phases::at(&attribution, moment),
                |saved| phases::cleaned(&saved.phase),
            ),
            modules: if query.by == By::Module {
                modules::table(&mut attribution, &live)
            } else {
                Vec::new()
            },
            tree: grouping::tree(
                &mut attribution,
                query,
                metric,
                moment,
                &live,
                cached,
                reserved.as_ref(),
            ),
            analysis: self,
            device_index: device,
            attribution,
            moment,
            position,
            live,
            set_by,
            reserved,
        })
    }
}

fn category_totals(attribution: &Attribution, live: &[Live], cached: u64) -> Vec<(String, u64)> {
    let mut totals: IndexMap<&str, u64> =
        attribution.category_names().map(|name| (name, 0)).collect();
    live.iter()
        .for_each(|live| totals[live.category.0 as usize] += live.bytes);
    *totals.entry(CACHED).or_default() += cached;
    let mut totals: Vec<_> = totals
        .into_iter()
        .filter(|&(_, bytes)| bytes > 0)
        .map(|(name, bytes)| (name.to_owned(), bytes))
        .collect();
    totals.sort_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
    totals
}

impl<'a> Breakdown<'a> {
    /// The counter's value at this moment.
    pub fn bytes(&self) -> u64 {
        self.tree.total().bytes
    }

    pub(crate) fn allocation(&self, live: &Live) -> &'a Allocation {
        &self.attribution.history.allocations[live.index as usize]
    }

    /// Reserved bytes that no block holds; 0 under any other metric.
    pub(crate) fn cached(&self) -> u64 {
        self.bytes() - self.live.iter().map(|live| live.bytes).sum::<u64>()
    }

    /// Live bytes whose call path starts with this label.
    pub(crate) fn bytes_under(&self, name: &str) -> u64 {
        let labels = self.attribution.labels();
        self.live
            .iter()
            .filter(|live| labels.get(labels.path(live.path)[0]).name == name)
            .map(|live| live.bytes)
            .sum()
    }

    /// Live bytes by tensor name where there is one, and otherwise by site; largest first.
    pub(crate) fn offenders(&self) -> Vec<Offender> {
        let labels = self.attribution.labels();
        let mut groups: IndexMap<Result<&str, LabelId>, Offender> = IndexMap::default();
        let mut sites: Map<PathId, LabelId> = Map::default();
        let has_tensors = !self.attribution.recording.tensors.by_address.is_empty();
        for live in &self.live {
            let tensor = has_tensors
                .then(|| {
                    self.attribution
                        .tensor(self.allocation(live))?
                        .name
                        .as_deref()
                })
                .flatten();
            let key = tensor.ok_or_else(|| {
                *sites
                    .entry(live.path)
                    .or_insert_with(|| labels.site(live.path))
            });
            let group = groups.entry(key).or_insert_with(|| {
                let name =
                    key.map_or_else(|site| labels.get(site).to_string(), crate::attribute::scrub);
                Offender {
                    name,
                    bytes: 0,
                    blocks: 0,
                    largest: *live,
                }
            });
            group.bytes += live.bytes;
            group.blocks += 1;
        }
        let mut offenders: Vec<_> = groups.into_values().collect();
        offenders.sort_by(|a, b| (b.bytes, &a.name).cmp(&(a.bytes, &b.name)));
        offenders
    }
}
