//! Knows cuBLAS's workspace by its size, for stacks that lack the native frames which would name it.
//!
//! Older versions of PyTorch make one for each thread and keep it. Newer ones make and free one for each operation.

use super::clues::Clues;
use super::stages::Stage;
use crate::allocator::MIB;
use crate::model::Moment;

/// The default before Hopper: 2 × 4096 KiB + 8 × 16 KiB. No tensor is likely to match it.
const CUBLAS_WORKSPACE: u64 = 8_519_680;
/// The default from Hopper on, which tensors often match.
pub const HOPPER_WORKSPACE: u64 = 32 * MIB;
/// This many allocations, from the first pass on, hold many matrix products.
const ALLOCATIONS_READ: usize = 4096;
/// More products than this, each with scratch memory of just that size, are no chance.
const SCRATCH_BY_CHANCE: usize = 3;

/// Which blocks of [`HOPPER_WORKSPACE`] are workspaces.
pub enum HopperWorkspaces {
    /// None: the GPU's workspace has the other size.
    Absent,
    /// Those with these births. If there are none, the workspaces may be older than the trace.
    Kept(Vec<Moment>),
    PerOperation,
}

impl Clues {
    #[inline]
    pub(super) fn is_workspace_by_size(&self, index: usize) -> bool {
        let allocation = self.allocation(index);
        if allocation.requested != HOPPER_WORKSPACE || !self.stages().python_only {
            return allocation.requested == CUBLAS_WORKSPACE;
        }
        match self.hopper_workspaces() {
            HopperWorkspaces::Absent => false,
            HopperWorkspaces::Kept(births) => births.contains(&allocation.born),
            HopperWorkspaces::PerOperation => self.is_scratch(index),
        }
    }

    /// Whether the trace runs a model on workspaces that it does not show, so that they must be among the older blocks.
    pub(super) fn has_older_hopper_workspaces(&self) -> bool {
        matches!(self.hopper_workspaces(), HopperWorkspaces::Kept(births) if births.is_empty())
    }

    fn hopper_workspaces(&self) -> &HopperWorkspaces {
        self.hopper_workspaces
            .get_or_init(|| self.find_hopper_workspaces())
    }

    fn find_hopper_workspaces(&self) -> HopperWorkspaces {
        let traced = self.history.traced();
        let start = self.stages().passes.first().map_or(0, |pass| {
            traced.partition_point(|made| made.born < pass.first)
        });
        let sample = start..traced.len().min(start + ALLOCATIONS_READ);
        // One GPU has one size of workspace.
        let older = &self.history.allocations[traced.len()..];
        let mut blocks = traced[sample.clone()].iter().chain(older);
        if blocks.any(|block| block.requested == CUBLAS_WORKSPACE) {
            return HopperWorkspaces::Absent;
        }
        let scratch = sample.filter(|&index| {
            traced[index].requested == HOPPER_WORKSPACE
                && self.stages().of_traced[index] == Stage::Forward
                && self.is_scratch(index)
        });
        if scratch.count() > SCRATCH_BY_CHANCE {
            return HopperWorkspaces::PerOperation;
        }
        let stages = [Stage::Forward, Stage::Backward].into_iter();
        HopperWorkspaces::Kept(
            stages
                .filter_map(|stage| self.kept_workspace_of(stage))
                .collect(),
        )
    }

    /// An operation makes its result and then its workspace, which goes before anything else is made but cuBLASLt's.
    fn is_scratch(&self, index: usize) -> bool {
        let traced = self.history.traced();
        let (Some(result), Some(block)) = (traced.get(index.wrapping_sub(1)), traced.get(index))
        else {
            return false;
        };
        let goes_at_once = match traced.get(index + 1) {
            Some(next) if next.born < block.released => {
                next.stack == block.stack
                    && traced
                        .get(index + 2)
                        .is_some_and(|after| after.born > block.released.max(next.released))
            }
            _ => block.released != Moment::NEVER,
        };
        result.stack == block.stack && goes_at_once
    }

    /// Each thread makes one workspace at its first matrix product and keeps it, while the rest of that pass goes.
    /// So it is the only block of its size that is left of the first pass. Returns its birth.
    fn kept_workspace_of(&self, stage: Stage) -> Option<Moment> {
        let passes = self.stages().passes.iter();
        let second_pass = passes.filter(|pass| pass.stage == stage).nth(1)?;
        let mut kept = Vec::new();
        for (allocation, &made_in) in self.history.traced().iter().zip(&self.stages().of_traced) {
            if allocation.born >= second_pass.first {
                break;
            }
            if made_in == stage
                && allocation.requested == HOPPER_WORKSPACE
                && allocation.released == Moment::NEVER
            {
                kept.push(allocation.born);
            }
        }
        if let [only] = kept[..] {
            Some(only)
        } else {
            None
        }
    }
}
