//! JSON, never trimmed. `docs/json.md` describes every key.

use std::io::{self, Write};

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use crate::analysis::{Amount, Breakdown, Diff, Leaks, Live, NodeId, Report, Tree};
use crate::attribute::{Category, scrub, scrub_tensor};
use crate::model::{StrId, Tensor};

const SCHEMA: u32 = 1;

/// Serializes a map with the given entries, in order, without building it.
macro_rules! object {
    ($serializer:expr, { $($key:literal: $value:expr),* $(,)? }) => {{
        let mut map = $serializer.serialize_map(None)?;
        $(map.serialize_entry($key, &$value)?;)*
        map
    }};
}

fn finish(
    out: &mut impl Write,
    write: impl FnOnce(&mut serde_json::Serializer<&mut dyn Write>) -> serde_json::Result<()>,
) -> io::Result<()> {
    write(&mut serde_json::Serializer::new(out))?;
    writeln!(out)
}

pub fn write_report(report: &Report, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &Whole(report))?;
    writeln!(out)
}

struct Whole<'a, 'b>(&'a Report<'b>);

impl Serialize for Whole<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let report = self.0;
        let ranks = report.ranks.as_ref().map(|ranks| {
            let name = |rank| json!({"path": report.rank(rank).0.path, "device": report.rank(rank).1.device});
            let excess = ranks.excess.as_ref().map(|tree| Branch::root(tree, true));
            Ranked { worst: name(ranks.worst), median: name(ranks.median), excess }
        });
        let map = object!(serializer, {
            "schema": SCHEMA,
            "files": report.files,
            "breakdown": report.breakdown.as_ref().map(|breakdown| Moment(&report.file().path, breakdown)),
            "phases": report.phases,
            "leaks": report.leaks.as_ref().map(|leaks| &leaks.leaks),
            "ranks": ranks,
            "budget": report.gate,
            "unreadable": report.failures,
            "notes": report.notes,
        });
        map.end()
    }
}

#[derive(serde::Serialize)]
struct Ranked<'a> {
    worst: serde_json::Value,
    median: serde_json::Value,
    excess: Option<Branch<'a>>,
}

struct Moment<'a, 'b>(&'a str, &'a Breakdown<'b>);

impl Serialize for Moment<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let &Self(path, breakdown) = self;
        let is_empty = |name: &&str| breakdown.categories.iter().all(|(held, _)| held != name);
        let empty = Category::BUILT_IN
            .into_iter()
            .filter(is_empty)
            .map(|name| (name, 0));
        let set_by = breakdown
            .set_by
            .map(|live| json!({"bytes": live.bytes, "stack": breakdown.attribution.labels().spelled(live.path)}));
        let map = object!(serializer, {
            "path": path,
            "device": breakdown.device,
            "metric": breakdown.metric,
            "event": breakdown.event,
            "bytes": breakdown.bytes(),
            "blocks": breakdown.live.len(),
            "set_by": set_by,
            "phase": breakdown.phase,
            "reserved": breakdown.reserved,
            "modules": (!breakdown.modules.is_empty()).then_some(&breakdown.modules),
            "categories": Entries(breakdown.categories.iter().map(|(name, bytes)| (name.as_str(), *bytes)).chain(empty)),
            "tree": Branch::root(&breakdown.tree, false),
            "allocations": Items(breakdown.live.iter().map(|live| Allocation::new(breakdown, live))),
        });
        map.end()
    }
}

#[derive(serde::Serialize)]
struct Allocation<'a> {
    address: Option<Address>,
    bytes: u64,
    category: &'a str,
    tensor: Option<Tensor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_shapes: Option<String>,
}

impl<'a> Allocation<'a> {
    fn new(breakdown: &'a Breakdown, live: &Live) -> Self {
        let attribution = &breakdown.attribution;
        let recording = attribution.recording;
        // Most files have neither, and then the history need not be visited.
        let has_details =
            !recording.tensors.by_address.is_empty() || !attribution.history.has_segments;
        let allocation = has_details.then(|| breakdown.allocation(live));
        let shapes = allocation
            .map(|allocation| attribution.context(allocation).input_shapes)
            .filter(|&shapes| shapes != StrId::EMPTY);
        Self {
            address: (live.address != crate::replay::Allocation::UNTRACKED)
                .then_some(Address(live.address)),
            bytes: live.bytes,
            category: attribution.category_name(live.category),
            tensor: allocation
                .and_then(|allocation| attribution.tensor(allocation))
                .map(scrub_tensor),
            input_shapes: shapes.map(|shapes| scrub(recording.tables.str(shapes))),
        }
    }
}

/// Serializes as hexadecimal text.
pub struct Address(pub u64);

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Quicker than `format_args!`, which tells with half a million live blocks.
        let mut text = [0; 18];
        let digits = self.0.max(1).ilog2() as usize / 4 + 1;
        text[..2].copy_from_slice(b"0x");
        for (digit, shift) in text[2..2 + digits].iter_mut().rev().zip((0..).step_by(4)) {
            *digit = b"0123456789abcdef"[(self.0 >> shift) as usize & 15];
        }
        serializer.serialize_str(str::from_utf8(&text[..2 + digits]).unwrap_or_default())
    }
}

#[derive(Clone, Copy)]
struct Branch<'a> {
    tree: &'a Tree,
    id: NodeId,
    is_diff: bool,
}

impl<'a> Branch<'a> {
    fn root(tree: &'a Tree, is_diff: bool) -> Self {
        Self {
            tree,
            id: Tree::root(),
            is_diff,
        }
    }
}

impl Serialize for Branch<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let node = self.tree.node(self.id);
        let total = node.total;
        let mut map = match self.is_diff {
            true => {
                object!(serializer, {"name": node.name, "before": total.before, "after": total.bytes, "delta": total.delta()})
            }
            false => {
                object!(serializer, {"name": node.name, "bytes": total.bytes, "self_bytes": node.own.bytes, "blocks": total.blocks})
            }
        };
        map.serialize_entry(
            "children",
            &Items(self.tree.children(self.id).map(|id| Self { id, ..*self })),
        )?;
        map.end()
    }
}

/// An iterator as an array.
struct Items<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Items<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// An iterator of pairs as an object.
struct Entries<I>(I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Entries<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

pub fn write_diff(diff: &Diff, out: &mut impl Write) -> io::Result<()> {
    let change = |amount: &Amount| json!({"before": amount.before, "after": amount.bytes, "delta": amount.delta()});
    let total = diff.tree.total();
    finish(out, |serializer| {
        let map = object!(serializer, {
            "schema": SCHEMA,
            "before": total.before,
            "after": total.bytes,
            "delta": total.delta(),
            "metric": diff.metric,
            "sides": diff.sides,
            "categories": Entries(diff.categories.iter().map(|(name, amount)| (name, change(amount)))),
            "tree": Branch::root(&diff.tree, true),
            "budget": diff.gate,
            "unreadable": diff.failures,
            "notes": diff.notes,
        });
        SerializeMap::end(map)
    })
}

pub fn write_leaks(leaks: &Leaks, out: &mut impl Write) -> io::Result<()> {
    finish(out, |serializer| {
        let map = object!(serializer, {
            "schema": SCHEMA,
            "path": leaks.path,
            "device": leaks.device,
            "steps": leaks.steps,
            "can_tell": leaks.can_tell(),
            "verdict": super::wording::leaks_caption(leaks)[0],
            "leaks": leaks.leaks,
        });
        SerializeMap::end(map)
    })
}
