//! The allocator's state at a report's moment: all that is needed to give that report again.

use std::sync::Arc;

use super::Report;
use crate::allocator::Rules;
use crate::attribute::{Attribution, CallPath, Label, Origin};
use crate::model::{DevicePeaks, Evidence, Frames, IndexSet, Metric, Stacks, Tensor, Text};
use crate::replay::{Layout, SegmentSpan};

pub struct State {
    /// By address.
    pub segments: Vec<SegmentSpan>,
    /// Every active block by address, even under a metric that leaves out pending ones. Some may lie in no segment.
    pub blocks: Vec<StateBlock>,
    pub names: Vec<BlockNames>,
    /// Segments and requested sizes are real.
    pub has_segments: bool,
    /// The size of a page of a large expandable segment.
    pub large_page: u64,
    /// Reserved bytes that no block holds.
    pub cached: u64,
    /// Every device of the run.
    pub devices: Vec<DevicePeaks>,
    pub lacks_gpu_memory: bool,
    /// Which frames the call paths show, if that is known.
    pub frames: Option<Frames>,
    pub full_paths: bool,
}

pub struct StateBlock {
    pub address: u64,
    pub size: u64,
    pub requested: u64,
    pub is_pending: bool,
    /// Its place in [`State::names`].
    pub names: usize,
}

pub struct BlockNames {
    pub path: CallPath,
    pub category: Text,
    pub evidence: Option<Evidence>,
    /// Outermost first.
    pub modules: Vec<Arc<Label>>,
    pub tensor: Option<Tensor>,
    pub input_shapes: Option<Text>,
}

impl Report {
    /// `None` for a file with no device.
    pub(crate) fn state(&self) -> Option<State> {
        let breakdown = self.breakdown.as_ref()?;
        let (analysis, naming) = (&self.analysis, &self.query.naming);
        let (device, moment) = (breakdown.device_index, breakdown.moment);
        let history = &analysis.histories[device];
        let layout = Layout::new(history, moment);

        let mut blocks = Vec::with_capacity(layout.blocks.len());
        let names = analysis.with_attribution(device, naming, |attribution| {
            let mut origins: IndexSet<Origin> = IndexSet::default();
            for block in &layout.blocks {
                blocks.push(StateBlock {
                    address: block.allocation.address,
                    size: block.allocation.size,
                    requested: block.allocation.requested,
                    is_pending: block.allocation.released <= moment,
                    names: origins
                        .insert_full(attribution.origin(block.index as usize))
                        .0,
                });
            }
            origins
                .iter()
                .map(|origin| block_names(attribution, origin))
                .collect()
        });

        let level = |metric| analysis.level(device, metric, moment);
        Some(State {
            segments: layout.segments.iter().map(|segment| segment.span).collect(),
            blocks,
            names,
            has_segments: history.has_segments,
            large_page: Rules::new(&analysis.recording.settings).page_size(false),
            cached: level(Metric::Reserved).saturating_sub(level(Metric::Active)),
            devices: analysis.run_devices().to_vec(),
            lacks_gpu_memory: analysis.recording.capabilities.lacks_gpu_memory,
            frames: match analysis.recording.capabilities.stacks {
                Stacks::Finished { frames, .. } => frames,
                Stacks::Unwound | Stacks::Spans => Some(naming.frames),
            },
            full_paths: naming.full_paths,
        })
    }
}

fn block_names(attribution: &mut Attribution, origin: &Origin) -> BlockNames {
    let modules = attribution.modules_around(origin).to_vec();
    let labels = attribution.labels();
    BlockNames {
        path: labels.call_path(origin.path),
        category: attribution.category_name(origin.category).clone(),
        evidence: origin.evidence,
        modules: modules
            .iter()
            .map(|module| labels.get(module.kind).clone())
            .collect(),
        tensor: attribution.tensor(origin).cloned(),
        input_shapes: attribution.input_shapes(origin),
    }
}
