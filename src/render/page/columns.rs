//! The long lists of one device, as columns of numbers. `script/device.js` documents each.

use super::packer::Packer;
use crate::analysis::{By, Explorer, Holding, Names, NumberedRow, OtherEvent};
use crate::model::{IndexSet, Moment, Pool};
use crate::replay::Allocation;

/// The short tables that the columns refer to. They go into the header.
pub struct Keys {
    /// The top bits of addresses, in place.
    pub address_bases: Vec<u64>,
    /// The pools and streams that segments belong to.
    pub owners: IndexSet<(Pool, i64)>,
}

pub fn add_all(packer: &mut Packer, explorer: &Explorer) -> Keys {
    let events = explorer.other_events();
    let addresses = Addresses::new(explorer, &events);
    add_allocations(packer, explorer);
    add_places(packer, explorer, &addresses);
    let owners = add_segments(packer, explorer, &addresses);
    add_events(packer, explorer, &events, &addresses);
    add_annotations(packer, explorer);
    add_calls(packer, &explorer.names);
    add_frees(packer, explorer);
    add_origins(packer, &explorer.names);
    for (finding, cure) in explorer.cures.iter().enumerate() {
        add_holdings(packer, &format!("freed.{finding}"), &cure.freed);
        add_holdings(packer, &format!("added.{finding}"), &cure.added);
    }
    Keys {
        address_bases: addresses
            .bases
            .iter()
            .map(|base| base << Addresses::LOW_BITS)
            .collect(),
        owners,
    }
}

/// Addresses as numbers that JavaScript holds exactly: the top 16 bits become an index into `bases`.
struct Addresses {
    /// Rising, so that addresses keep their order.
    bases: Vec<u64>,
}

impl Addresses {
    const LOW_BITS: u32 = 48;

    fn new(explorer: &Explorer, events: &[OtherEvent]) -> Self {
        let of_blocks = explorer.allocations().map(|allocation| allocation.address);
        let of_segments = explorer.segments().iter().map(|segment| segment.address);
        let of_events = events.iter().filter_map(|event| event.address);
        let mut is_used = vec![false; 1 << (u64::BITS - Self::LOW_BITS)];
        for address in of_blocks.chain(of_segments).chain(of_events) {
            is_used[(address >> Self::LOW_BITS) as usize] = true;
        }
        Self {
            bases: (0..is_used.len() as u64)
                .filter(|&base| is_used[base as usize])
                .collect(),
        }
    }

    fn compact(&self, address: u64) -> u64 {
        let (base, low) = (address >> Self::LOW_BITS, address % (1 << Self::LOW_BITS));
        let index = self.bases.partition_point(|&other| other < base) as u64;
        index << Self::LOW_BITS | low
    }
}

/// 0 for never, and otherwise one more than the distance.
fn until(from: Moment, end: Moment) -> u64 {
    if end == Moment::NEVER {
        0
    } else {
        u64::from(end.0 - from.0) + 1
    }
}

/// 0 for none, and otherwise one more than the index.
fn optional(index: Option<usize>) -> usize {
    index.map_or(0, |index| index + 1)
}

fn add_allocations(packer: &mut Packer, explorer: &Explorer) {
    let blocks = || explorer.allocations();
    packer.add(
        "origin",
        explorer.origins.iter().map(|&origin| origin.into()),
    );
    packer.add_rising("born", blocks().map(|block| block.born.0.into()));
    packer.add(
        "released",
        blocks().map(|block| until(block.born, block.released)),
    );
    packer.add(
        "completed",
        blocks().map(|block| until(block.released, block.completed)),
    );

    let mut classes: IndexSet<(u64, u64)> = IndexSet::default();
    packer.add_indices(
        "sizeClass",
        blocks().map(|block| classes.insert_full((block.size, block.requested)).0),
    );
    packer.add("sizes", classes.iter().map(|&(size, _)| size));
    packer.add("requests", classes.iter().map(|&(_, requested)| requested));
}

/// A block's place is the rank of its address among all, so the script can lay blocks out without sorting them.
/// Untracked memory ranks last, and has no entry in `addresses`.
fn add_places(packer: &mut Packer, explorer: &Explorer, addresses: &Addresses) {
    // Blocks share few addresses, so only the distinct ones are sorted.
    let mut distinct: IndexSet<u64> = IndexSet::default();
    let ids: Vec<u32> = explorer
        .allocations()
        .map(|block| distinct.insert_full(block.address).0 as u32)
        .collect();
    let mut by_address: Vec<(u64, u32)> = distinct.into_iter().zip(0..).collect();
    by_address.sort_unstable_by_key(|&(address, _)| address);
    let mut place_of_id = vec![0u32; by_address.len()];
    for (place, &(_, id)) in (0..).zip(&by_address) {
        place_of_id[id as usize] = place;
    }
    packer.add(
        "place",
        ids.iter().map(|&id| place_of_id[id as usize].into()),
    );
    let known = by_address
        .iter()
        .map(|&(address, _)| address)
        .filter(|&address| address != Allocation::UNTRACKED);
    packer.add_rising("addresses", known.map(|address| addresses.compact(address)));
}

/// Returns the owners that they refer to.
fn add_segments(
    packer: &mut Packer,
    explorer: &Explorer,
    addresses: &Addresses,
) -> IndexSet<(Pool, i64)> {
    let spans = || explorer.segments().iter();
    let rules = || spans().map(|span| explorer.cache_rule(span));
    let mut owners = IndexSet::default();
    packer.add(
        "segmentAddress",
        spans().map(|span| addresses.compact(span.address)),
    );
    packer.add("segmentSize", spans().map(|span| span.size));
    packer.add("segmentBorn", spans().map(|span| span.born.0.into()));
    packer.add(
        "segmentFreed",
        spans().map(|span| until(span.born, span.freed)),
    );
    packer.add(
        "segmentFlags",
        spans().map(|span| u64::from(span.small) | u64::from(span.expandable) << 1),
    );
    packer.add_indices(
        "segmentOwner",
        spans().map(|span| owners.insert_full((span.pool, span.stream)).0),
    );
    packer.add_indices("segmentNumber", explorer.segment_numbers().into_iter());
    packer.add("segmentUnit", rules().map(|rule| rule.unit));
    packer.add(
        "segmentWholeRow",
        rules().map(|rule| rule.in_free_units as u64),
    );
    packer.add("segmentRestRow", rules().map(|rule| rule.elsewhere as u64));
    if let Some(levels) = &explorer.reserved_levels {
        packer.add("reserved", levels.iter().copied());
    }
    owners
}

fn add_events(
    packer: &mut Packer,
    explorer: &Explorer,
    events: &[OtherEvent],
    addresses: &Addresses,
) {
    if let Some(times) = explorer.times() {
        packer.add_rising("time", times);
    }
    packer.add_rising(
        "otherMoment",
        events.iter().map(|event| event.moment.0.into()),
    );
    packer.add(
        "otherAction",
        events.iter().map(|event| event.action as u64),
    );
    packer.add("otherSize", events.iter().map(|event| event.size));
    packer.add(
        "otherAddress",
        events
            .iter()
            .map(|event| event.address.map_or(0, |at| addresses.compact(at))),
    );
}

fn add_annotations(packer: &mut Packer, explorer: &Explorer) {
    let spans = || explorer.annotations.iter();
    packer.add_indices("annotationName", spans().map(|span| span.name));
    packer.add_rising("annotationFirst", spans().map(|span| span.first.0.into()));
    packer.add(
        "annotationLength",
        spans().map(|span| (span.last.0 - span.first.0).into()),
    );
}

fn add_holdings(packer: &mut Packer, name: &str, holdings: &[Holding]) {
    let each = || holdings.iter();
    packer.add_indices(
        &format!("{name}.block"),
        each().map(|holding| holding.block),
    );
    packer.add_rising(
        &format!("{name}.from"),
        each().map(|holding| holding.from.0.into()),
    );
    packer.add(
        &format!("{name}.until"),
        each().map(|holding| until(holding.from, holding.until)),
    );
    packer.add(
        &format!("{name}.bytes"),
        each().map(|holding| holding.bytes),
    );
}

fn add_calls(packer: &mut Packer, names: &Names) {
    let calls = || names.calls.iter();
    packer.add_lists("paths", calls().map(|call| &call.path));
    packer.add_lists("stacks", calls().map(|call| &call.stack));
    packer.add_indices("site", calls().map(|call| call.site));
    packer.add_indices("lastStep", calls().map(|call| call.last_step));
    packer.add_indices("ownModule", calls().map(|call| optional(call.own_module)));
    packer.add_lists("enclosingModules", calls().map(|call| &call.modules));
    packer.add_lists("enclosingInstances", calls().map(|call| &call.instances));
    packer.add_indices(
        "noModule",
        calls().map(|call| optional(call.no_module.map(|reason| reason as usize))),
    );
}

fn add_frees(packer: &mut Packer, explorer: &Explorer) {
    let by_allocation = explorer.frees.iter();
    packer.add_indices(
        "free",
        by_allocation.map(|free| optional(free.map(|free| free as usize))),
    );
    let frees = || explorer.names.frees.iter();
    packer.add_lists("freePaths", frees().map(|free| &free.path));
    packer.add_lists("freeStacks", frees().map(|free| &free.stack));
    packer.add_indices("freeSite", frees().map(|free| free.site));
}

fn add_origins(packer: &mut Packer, names: &Names) {
    let origins = || names.origins.iter();
    packer.add_indices("call", origins().map(|origin| origin.call));
    packer.add_indices("category", origins().map(|origin| origin.category));
    packer.add_indices(
        "unmovedCategory",
        origins().map(|origin| origin.unmoved_category),
    );
    packer.add_indices(
        "evidence",
        origins().map(|origin| optional(origin.evidence.map(|evidence| evidence as usize))),
    );
    packer.add_indices("remark", origins().map(|origin| origin.remark));
    packer.add_indices("offender", origins().map(|origin| origin.offender));
    packer.add_indices(
        "pendingHeading",
        origins().map(|origin| optional(origin.pending_heading)),
    );
    let numbers = |row: &NumberedRow| {
        [
            optional(row.heading.map(|label| label as usize)),
            row.steps.start.into(),
            row.steps.end.into(),
            row.is_inverted.into(),
        ]
    };
    for by in By::ALL {
        let rows = origins().flat_map(|origin| numbers(&origin.rows[by as usize]));
        packer.add_indices(&format!("rows.{}", by.name()), rows);
    }
}
