//! The stacks under which blocks were freed.

use crate::attribute::Clues;
use crate::model::{Action, IndexSet, StackId};
use crate::replay::Allocation;

pub struct Frees {
    /// Each once, in the order of first use.
    pub stacks: IndexSet<StackId>,
    /// A place in `stacks`, or `None` if the file has no stack for the free.
    pub by_allocation: Vec<Option<u32>>,
}

impl Frees {
    /// `order` lists the allocations by their places in the history.
    pub fn new(clues: &Clues, order: &[u32]) -> Self {
        let mut stacks = IndexSet::default();
        let mut by_allocation = Vec::with_capacity(order.len());
        for &index in order {
            let stack = own_stack_of_free(clues, clues.allocation(index as usize));
            by_allocation.push(stack.map(|stack| stacks.insert_full(stack).0 as u32));
        }
        Self {
            stacks,
            by_allocation,
        }
    }
}

fn own_stack_of_free(clues: &Clues, allocation: &Allocation) -> Option<StackId> {
    if clues.history.frees_repeat_allocations {
        return None;
    }
    let event = clues.events().get(allocation.released.event()?)?;
    // Where a file lacks a free, the block ends when another takes its address. That one's stack freed nothing.
    let is_free = matches!(
        event.action(),
        Action::FreeRequested | Action::FreeCompleted | Action::Free
    );
    if !is_free || event.stack == StackId::EMPTY {
        return None;
    }
    Some(event.stack)
}
