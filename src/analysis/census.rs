//! Makes a breakdown: finds the allocations that are live at a moment, names them and sums them.

use std::cmp::Reverse;

use super::grouping::{self, Filter, Share};
use super::{
    Amount, Analysis, At, Breakdown, By, CACHED, Group, Inferred, Live, Position, Query,
    QueryError, Reserved, caveats, modules, phases,
};
use crate::allocator::Rules;
use crate::attribute::{Attribution, Category, Clues, Origin};
use crate::model::{Action, Evidence, IndexMap, IndexSet, Metric, Moment, Text};
use crate::replay::History;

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
        let mut filter = Filter::new(query);
        let mut breakdown = Breakdown {
            device: attribution.clues.device().id.clone(),
            metric,
            event: excerpt.map_or(moment.event(), |excerpt| excerpt.event),
            tree: grouping::tree(attribution, query, &shares, cached, reserved.as_ref()),
            categories: category_totals(attribution, &shares, cached),
            inferred: inferred_totals(attribution, &shares),
            phase: match excerpt {
                Some(excerpt) => excerpt.phase.clone(),
                None => phases::at(&attribution.clues, moment),
            },
            predicted_for: self.predicted_for(),
            notes: Vec::new(),
            device_index: device,
            moment,
            position: self.position(&attribution.clues, query, moment),
            ran_out: !history.ooms.is_empty()
                || excerpt.is_some_and(|excerpt| excerpt.oom.is_some() && !excerpt.had_no_limit()),
            set_by: made_now
                .and_then(|index| live.iter().find(|live| live.index == index).copied()),
            live,
            groups: shares
                .iter()
                .map(|share| group(attribution, &mut filter, share))
                .collect(),
            cached,
            reserved,
            modules: if query.by == By::Module {
                modules::table(attribution, &shares)
            } else {
                Vec::new()
            },
        };
        breakdown.notes = caveats::of(self, attribution, &breakdown);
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
            .is_some_and(|event| clues.events().at(event).action() == Action::Oom)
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
        // Allocations are named in the history's order, which is far quicker than jumping about it by size.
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
            // Where very many blocks are live, neighbours are mostly alike.
            let group = match live.last() {
                Some(&Live { group, .. }) if keys[group as usize] == key => group,
                _ => keys.insert_full(key).0 as u32,
            };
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

fn group(attribution: &mut Attribution, filter: &mut Filter, share: &Share) -> Group {
    let shown = filter.apply(attribution, &share.origin).steps;
    let labels = attribution.labels();
    Group {
        shown_site: labels.get(shown[labels.site_depth(&shown)]).clone(),
        path: attribution.labels().call_path(share.origin.path),
        category: attribution.category_name(share.origin.category).clone(),
        evidence: share.origin.evidence,
        tensor: attribution.tensor(&share.origin).cloned(),
        module: attribution.module_path(&share.origin),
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

fn inferred_totals(attribution: &Attribution, shares: &[Share]) -> Vec<Inferred> {
    let mut totals: IndexMap<(Category, Evidence), u64> = IndexMap::default();
    for Share { origin, amount, .. } in shares {
        if let Some(evidence) = origin.evidence {
            *totals.entry((origin.category, evidence)).or_default() += amount.bytes;
        }
    }
    let mut inferred: Vec<Inferred> = totals
        .into_iter()
        .map(|((category, evidence), bytes)| Inferred {
            category: attribution.category_name(category).clone(),
            bytes,
            evidence,
        })
        .collect();
    inferred.sort_by_key(|part| (Reverse(part.bytes), part.category.clone(), part.evidence));
    inferred
}
