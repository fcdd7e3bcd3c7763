//! What is live on one device at one moment.

use std::sync::Arc;

use super::{Amount, ModuleRow, Note, Reserved, Tree};
use crate::attribute::{CallPath, Label, describe_tensor};
use crate::model::{DeviceId, Evidence, IndexMap, Metric, Moment, Phase, Tensor, Text};
use crate::replay::Allocation;

/// The category of reserved bytes that no block holds.
pub const CACHED: &str = "cached";

/// One live allocation.
#[derive(Clone, Copy)]
pub struct Live {
    /// What it adds to the breakdown's metric.
    pub bytes: u64,
    /// A copy, so that listing many in order of size does not jump about the history.
    pub(super) address: u64,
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
    /// Set if the category is inferred from sizes and numbers of blocks.
    pub evidence: Option<Evidence>,
    pub tensor: Option<Tensor>,
    /// The path of the module instance that made them or owns them, such as `layers.3.mlp`.
    pub module: Option<Text>,
    /// Those of the operator that made them.
    pub input_shapes: Option<Text>,
    /// The site of what `--focus` and `--hide` leave of the path.
    pub(super) shown_site: Arc<Label>,
    pub(super) amount: Amount,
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
        let site = self.path.site();
        let name = self
            .tensor
            .as_ref()
            .and_then(|tensor| tensor.offending_name(site.role));
        name.cloned().unwrap_or_else(|| site.text())
    }
}

/// Bytes that count under a category although no stack and no name shows it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Inferred {
    /// The category's name.
    pub category: Text,
    /// They are part of the category's total.
    pub bytes: u64,
    /// What they were inferred from.
    pub evidence: Evidence,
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
    /// The parts of those that are inferred, largest first.
    pub inferred: Vec<Inferred>,
    /// What the program was doing.
    pub phase: Phase,
    /// The GPU that the stand-in played, if the figures are predictions.
    pub predicted_for: Option<Text>,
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

    /// Named tensors, and the sites of the rest. Largest first.
    pub(crate) fn offenders(&self) -> Vec<Offender> {
        self.ranked_by(Group::offender)
    }

    /// Largest first.
    pub(crate) fn sites(&self) -> Vec<Offender> {
        self.ranked_by(|group| group.path.site().text())
    }

    /// The same after `--focus` and `--hide`.
    pub(crate) fn shown_sites(&self) -> Vec<Offender> {
        self.ranked_by(|group| group.shown_site.text())
    }

    fn ranked_by(&self, name: impl Fn(&Group) -> Text) -> Vec<Offender> {
        let mut by_name: IndexMap<Text, Offender> = IndexMap::default();
        for group in &self.groups {
            let offender = by_name
                .entry(name(group))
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
