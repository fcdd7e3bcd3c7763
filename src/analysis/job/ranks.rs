//! Many devices side by side: which is worst, and what it holds that a typical one does not.

use std::convert::Infallible;

use crate::analysis::{DeviceSummary, FileSummary, Node, NodeId, Query, Tree, diff};
use crate::model::{DeviceId, IndexMap, Metric, Role, Text};

/// One device of one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    /// Position among the inputs.
    pub file: usize,
    /// Position among that input's devices.
    pub device: usize,
}

/// Orders devices by how much they matter, field by field; the greatest is the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Severity {
    ran_out: bool,
    is_accelerator: bool,
    peak: Option<u64>,
}

impl Severity {
    pub fn new(ran_out: bool, device: &DeviceId, peak: Option<u64>) -> Self {
        Self {
            ran_out,
            is_accelerator: *device != DeviceId::Cpu,
            peak,
        }
    }
}

impl DeviceSummary {
    pub(crate) fn severity(&self, metric: Metric) -> Severity {
        Severity::new(!self.ooms.is_empty(), &self.device, self.peaks.get(metric))
    }
}

impl FileSummary {
    /// That of its worst device, among those that `query` allows.
    pub(crate) fn severity(&self, query: &Query) -> Option<Severity> {
        let allowed = self
            .devices
            .iter()
            .filter(|device| query.allows(&device.device));
        allowed
            .map(|device| device.severity(self.metric(query)))
            .max()
    }
}

/// A comparison of every device of several inputs.
#[derive(Clone)]
pub struct Ranks {
    /// The counter whose peaks are compared.
    pub metric: Metric,
    /// In the order of the inputs.
    pub rows: Vec<Rank>,
    /// The one that ran out of memory, else the one with the highest peak.
    pub worst: Rank,
    /// The lower of the two middle ones, if their number is even.
    pub median: Rank,
    /// `None` if the median is the worst.
    pub surplus: Option<Surplus>,
    /// There are several peers, and they are alike in every peak and in whether they ran out.
    has_equal_peaks: bool,
}

impl Ranks {
    /// Compares the devices of `files` that `query` allows. `None` if there are none.
    pub(super) fn new(files: &[FileSummary], metric: Metric, query: &Query) -> Option<Self> {
        let mut rows = Vec::new();
        for (file, summary) in files.iter().enumerate() {
            let allowed = (0..summary.devices.len())
                .filter(|&device| query.allows(&summary.devices[device].device));
            rows.extend(allowed.map(|device| Rank { file, device }));
        }
        let severity = |rank: &Rank| files[rank.file].devices[rank.device].severity(metric);
        // Reversed, so that the first wins a tie.
        let worst = rows.iter().copied().rev().max_by_key(severity)?;
        // Host memory is no peer of an accelerator's.
        let is_peer =
            |rank: &Rank| severity(rank).is_accelerator == severity(&worst).is_accelerator;
        let mut peers: Vec<Rank> = rows.iter().copied().filter(is_peer).collect();
        peers.sort_by_key(|rank| (severity(rank).peak, *rank == worst));
        let median = peers[(peers.len() - 1) / 2];
        let outcome = |rank: &Rank| {
            let device = &files[rank.file].devices[rank.device];
            (device.peaks, device.ooms.is_empty())
        };
        let is_like_worst = |rank| outcome(rank) == outcome(&worst);
        Some(Self {
            has_equal_peaks: peers.len() > 1 && peers.iter().all(is_like_worst),
            metric,
            rows,
            worst,
            median,
            surplus: None,
        })
    }

    /// Whether nothing tells the devices apart. `worst` is then only the first of them.
    pub fn are_identical(&self) -> bool {
        let surplus = self.surplus.as_ref();
        self.has_equal_peaks && surplus.is_none_or(|surplus| surplus.sites.is_empty())
    }
}

/// What the worst rank holds beyond the median one.
#[derive(Clone)]
pub struct Surplus {
    /// A diff from the median to the worst.
    pub tree: Tree,
    /// The sites at which the worst holds more, with those bytes; largest first.
    pub sites: Vec<(Text, i64)>,
}

impl Surplus {
    pub(super) fn new(median: &Tree, worst: &Tree) -> Self {
        let tree = diff::compare(median, worst);
        let mut sites: IndexMap<Text, i64> = IndexMap::default();
        let Ok(()) = tree.walk(|ancestors, id| {
            if let Some(site) = site_of(&tree, ancestors, id) {
                *sites.entry(site.name.clone()).or_default() += tree.node(id).own.delta();
            }
            Ok::<(), Infallible>(())
        });
        sites.retain(|_, more| *more > 0);
        sites.sort_by(|_, more, _, other| other.cmp(more));
        Self {
            sites: sites.into_iter().collect(),
            tree,
        }
    }
}

/// The innermost node of the user's code on the way to `id`, or else the outermost of all. The root has none.
fn site_of<'a>(tree: &'a Tree, ancestors: &[NodeId], id: NodeId) -> Option<&'a Node> {
    let below_root = ancestors
        .iter()
        .chain([&id])
        .filter(|&&step| step != Tree::root());
    let mut path = below_root.map(|&step| tree.node(step));
    path.clone()
        .rfind(|node| node.label.role == Role::User)
        .or(path.next())
}
