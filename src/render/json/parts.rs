//! The objects that lie inside the JSON of an answer.

use serde::Serialize;

use super::values::{Address, Branch, Device};
use crate::analysis::{
    self, Amount, Cache, DiffSide, FileSummary, Gate, Group, Live, ModuleRow, Report,
};
use crate::model::{self, Text};
use crate::render::wording;

#[derive(Serialize)]
pub struct File<'a> {
    path: &'a str,
    devices: Vec<DeviceSummary<'a>>,
}

impl<'a> File<'a> {
    pub fn new(file: &'a FileSummary) -> Self {
        Self {
            path: &file.path,
            devices: file.devices.iter().map(DeviceSummary::new).collect(),
        }
    }
}

#[derive(Serialize)]
struct DeviceSummary<'a> {
    device: Device<'a>,
    events: usize,
    has_history: bool,
    peaks: Peaks,
    ooms: Vec<Oom<'a>>,
}

impl<'a> DeviceSummary<'a> {
    fn new(summary: &'a analysis::DeviceSummary) -> Self {
        Self {
            device: Device(&summary.device),
            events: summary.events,
            has_history: summary.has_history,
            peaks: Peaks::new(&summary.peaks),
            ooms: summary.ooms.iter().map(Oom::new).collect(),
        }
    }
}

#[derive(Serialize)]
struct Peaks {
    allocated: u64,
    active: Option<u64>,
    requested: Option<u64>,
    reserved: Option<u64>,
}

impl Peaks {
    fn new(peaks: &model::Peaks) -> Self {
        Self {
            allocated: peaks.allocated,
            active: peaks.active,
            requested: peaks.requested,
            reserved: peaks.reserved,
        }
    }
}

#[derive(Serialize)]
pub struct Oom<'a> {
    event: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    first_run: bool,
    size: u64,
    device_free: Option<u64>,
    allocated: u64,
    reserved: Option<u64>,
    pending_free: u64,
    cached: u64,
    private_pools: u64,
    largest_gap: Option<u64>,
    cause: &'static str,
    verdict: String,
    advice: String,
    site: &'a str,
    stack: &'a [Text],
}

impl<'a> Oom<'a> {
    pub fn new(oom: &'a analysis::Oom) -> Self {
        Self {
            event: oom.event,
            first_run: oom.is_of_first_run,
            size: oom.shortage.size,
            device_free: oom.shortage.device_free,
            allocated: oom.shortage.allocated,
            reserved: oom.shortage.reserved,
            pending_free: oom.shortage.pending_free,
            cached: oom.shortage.cached,
            private_pools: oom.shortage.private_pools,
            largest_gap: oom.shortage.largest_gap,
            cause: oom.cause.name(),
            verdict: wording::oom::explanation(oom),
            advice: oom.advice.to_string(),
            site: &oom.site,
            stack: &oom.stack,
        }
    }
}

#[derive(Serialize)]
pub struct SetBy {
    pub bytes: u64,
    pub stack: Vec<Text>,
}

#[derive(Serialize)]
pub struct Phase<'a> {
    stage: Option<&'a str>,
    annotations: &'a [Text],
    compile_context: Option<&'a str>,
    user_metadata: Option<&'a str>,
}

impl<'a> Phase<'a> {
    pub fn new(phase: &'a model::Phase) -> Self {
        Self {
            stage: phase.stage.as_deref(),
            annotations: &phase.annotations,
            compile_context: phase.compile_context.as_deref(),
            user_metadata: phase.user_metadata.as_deref(),
        }
    }
}

#[derive(Serialize)]
pub struct Reserved {
    requested: u64,
    rounding: u64,
    pending_free: u64,
    private_pools: u64,
    releasable: u64,
    trapped: u64,
}

impl Reserved {
    pub fn new(reserved: &analysis::Reserved) -> Self {
        Self {
            requested: reserved.requested,
            rounding: reserved.rounding,
            pending_free: reserved.pending_free,
            private_pools: reserved.cached(Cache::PrivatePools),
            releasable: reserved.cached(Cache::Releasable),
            trapped: reserved.cached(Cache::Trapped),
        }
    }
}

#[derive(Serialize)]
pub struct Module<'a> {
    name: &'a str,
    own_bytes: u64,
    total_bytes: u64,
    #[serde(flatten)]
    instances: Option<Instances>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    places: Vec<Place<'a>>,
}

#[derive(Serialize)]
struct Place<'a> {
    path: &'a str,
    count: usize,
}

impl<'a> Module<'a> {
    pub fn new(row: &'a ModuleRow) -> Self {
        Self {
            name: &row.name,
            own_bytes: row.own_bytes,
            total_bytes: row.total_bytes,
            instances: row.instances.as_ref().map(Instances::new),
            places: row
                .places
                .iter()
                .map(|place| Place {
                    path: &place.path,
                    count: place.count,
                })
                .collect(),
        }
    }
}

#[derive(Serialize)]
struct Instances {
    instances: usize,
    min_bytes: u64,
    mean_bytes: u64,
    max_bytes: u64,
    wall_us: Option<u64>,
}

impl Instances {
    fn new(each: &analysis::Instances) -> Self {
        Self {
            instances: each.count,
            min_bytes: each.min_bytes,
            mean_bytes: each.mean_bytes,
            max_bytes: each.max_bytes,
            wall_us: each.wall_us,
        }
    }
}

#[derive(Serialize)]
pub struct Inferred<'a> {
    category: &'a str,
    bytes: u64,
    evidence: &'static str,
    reason: String,
}

impl<'a> Inferred<'a> {
    pub fn new(part: &'a analysis::Inferred) -> Self {
        Self {
            category: &part.category,
            bytes: part.bytes,
            evidence: part.evidence.name(),
            reason: part.evidence.to_string(),
        }
    }
}

#[derive(Serialize)]
pub struct Allocation<'a> {
    address: Option<Address>,
    bytes: u64,
    category: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<&'static str>,
    tensor: Option<Tensor<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_shapes: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<&'a str>,
}

impl<'a> Allocation<'a> {
    pub fn new(live: &Live, group: &'a Group) -> Self {
        Self {
            address: live.address().map(Address),
            bytes: live.bytes,
            category: &group.category,
            evidence: group.evidence.map(model::Evidence::name),
            tensor: group.tensor.as_ref().map(Tensor::new),
            input_shapes: group.input_shapes.as_deref(),
            module: group.module.as_deref(),
        }
    }
}

#[derive(Serialize)]
pub struct Tensor<'a> {
    name: Option<&'a str>,
    shape: &'a [i64],
    dtype: &'a str,
}

impl<'a> Tensor<'a> {
    pub fn new(tensor: &'a model::Tensor) -> Self {
        Self {
            name: tensor.name.as_deref(),
            shape: &tensor.shape,
            dtype: &tensor.dtype,
        }
    }
}

#[derive(Serialize)]
pub struct PhaseRow<'a> {
    name: &'a str,
    count: usize,
    wall_us: u64,
    peak: u64,
    peak_event: Option<usize>,
    net: i64,
    idle: Option<u64>,
}

impl<'a> PhaseRow<'a> {
    pub fn new(row: &'a analysis::PhaseRow) -> Self {
        Self {
            name: &row.name,
            count: row.count,
            wall_us: row.wall_us,
            peak: row.peak,
            peak_event: row.peak_event,
            net: row.net,
            idle: row.idle,
        }
    }
}

#[derive(Serialize)]
pub struct Growth<'a> {
    kind: &'static str,
    site: &'a str,
    bytes_per_step: u64,
    explanation: String,
}

impl<'a> Growth<'a> {
    pub fn new(growth: &'a analysis::Growth) -> Self {
        Self {
            kind: growth.reason.kind(),
            site: &growth.site,
            bytes_per_step: growth.bytes_per_step,
            explanation: growth.to_string(),
        }
    }
}

#[derive(Serialize)]
pub struct Leak<'a> {
    site: &'a str,
    bytes_per_step: u64,
    stack: &'a [Text],
}

impl<'a> Leak<'a> {
    pub fn new(leak: &'a analysis::Leak) -> Self {
        Self {
            site: &leak.site,
            bytes_per_step: leak.bytes_per_step,
            stack: &leak.stack,
        }
    }
}

#[derive(Serialize)]
pub struct Ranks<'a> {
    worst: Rank<'a>,
    median: Rank<'a>,
    identical: bool,
    excess: Option<Branch<'a>>,
}

impl<'a> Ranks<'a> {
    pub fn new(report: &'a Report, ranks: &'a analysis::Ranks) -> Self {
        Self {
            worst: Rank::new(report.rank(ranks.worst)),
            median: Rank::new(report.rank(ranks.median)),
            identical: ranks.are_identical(),
            excess: ranks
                .surplus
                .as_ref()
                .map(|surplus| Branch::of_diff(&surplus.tree)),
        }
    }
}

#[derive(Serialize)]
struct Rank<'a> {
    device: Device<'a>,
    path: &'a str,
}

impl<'a> Rank<'a> {
    fn new((file, summary): (&'a FileSummary, &'a analysis::DeviceSummary)) -> Self {
        Self {
            device: Device(&summary.device),
            path: &file.path,
        }
    }
}

#[derive(Serialize)]
pub struct Budget<'a> {
    rule: String,
    exceeded: Vec<Excess<'a>>,
    unjudged: Vec<Unjudged<'a>>,
}

impl<'a> Budget<'a> {
    pub fn new(gate: &'a Gate) -> Self {
        Self {
            rule: gate.rule.to_string(),
            exceeded: gate.exceeded.iter().map(Excess::new).collect(),
            unjudged: gate.unjudged.iter().map(Unjudged::new).collect(),
        }
    }
}

#[derive(Serialize)]
struct Excess<'a> {
    path: &'a str,
    device: Device<'a>,
    peak: u64,
    limit: u64,
    over: u64,
}

impl<'a> Excess<'a> {
    fn new(excess: &'a analysis::Excess) -> Self {
        Self {
            path: &excess.path,
            device: Device(&excess.device),
            peak: excess.peak,
            limit: excess.limit,
            over: excess.over,
        }
    }
}

#[derive(Serialize)]
struct Unjudged<'a> {
    path: &'a str,
    device: Option<Device<'a>>,
    reason: String,
}

impl<'a> Unjudged<'a> {
    fn new(unjudged: &'a analysis::Unjudged) -> Self {
        Self {
            path: &unjudged.path,
            device: unjudged.device.as_ref().map(Device),
            reason: unjudged.reason.to_string(),
        }
    }
}

#[derive(Serialize)]
pub struct Side<'a> {
    path: &'a str,
    device: Option<Device<'a>>,
    event: Option<usize>,
    predicted_for: Option<&'a str>,
}

impl<'a> Side<'a> {
    pub fn new(side: &'a DiffSide) -> Self {
        Self {
            path: &side.path,
            device: side.device.as_ref().map(Device),
            event: side.event,
            predicted_for: side.predicted_for.as_deref(),
        }
    }
}

#[derive(Serialize)]
pub struct Change {
    after: u64,
    before: u64,
    delta: i64,
}

impl Change {
    pub fn new(amount: &Amount) -> Self {
        Self {
            after: amount.bytes,
            before: amount.before,
            delta: amount.delta(),
        }
    }
}
