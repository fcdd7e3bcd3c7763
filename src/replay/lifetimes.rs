//! Completes the pairing of a trace by holding it against the blocks at the dump.
//!
//! There is no need to rewind to the trace's start: a free that matches nothing, and a final block that no event
//! made, both belong to blocks that were there before.

use super::pairer::{Pairer, Place};
use super::{Allocation, History, late_blocks};
use crate::model::{Action, Block, Device, Event, Events, Moment, Recording, Set, StackId};

/// Frees that have their allocation's stack at this many different places do not have it by chance.
const PLACES_BEYOND_CHANCE: usize = 8;

/// What later steps need, beyond the allocations. Indices are into [`History::allocations`].
pub struct Pairing {
    /// In the order in which their frees completed.
    pub completions: Vec<u32>,
    pub survivors: Vec<Survivor>,
    /// The numbers of the events that concern no block.
    pub other_events: Vec<usize>,
}

/// An allocation that is still there at the dump.
pub struct Survivor {
    pub index: usize,
    /// Its block's size there.
    pub size: u64,
}

/// Fills in the history's allocations, with each size still equal to the request. `pairer` may have followed the
/// start of `events`.
pub fn pair(
    recording: &Recording,
    device: &Device,
    events: Events,
    pairer: Pairer,
    history: &mut History,
) -> Pairing {
    let mut pairer = pair_events(pairer, device, events);
    let survivors = match_final_blocks(&mut pairer, device);
    history.frees_repeat_allocations = frees_repeat_allocations(&pairer, recording);
    if history.frees_repeat_allocations {
        take_stacks_from_frees(&mut pairer.older);
    }

    let traced = pairer.traced.len();
    history.traced = traced;
    history.mismatches.blocks = pairer.mismatches;
    history.time_runs_backwards = pairer.time_runs_backwards;
    history.allocations = pairer.traced;
    history.allocations.append(&mut pairer.older);
    let completions = pairer.completions.into_iter();
    Pairing {
        completions: completions.map(|place| place.joined(traced)).collect(),
        survivors,
        other_events: pairer.other_events,
    }
}

/// `skip_actions` may have dropped all requests of frees, or all completions. It leaves no mark, but the kind that
/// remains gives it away, and then stands for both.
fn pair_events(mut pairer: Pairer, device: &Device, events: Events) -> Pairer {
    pairer.finish(events);

    let still_pending = device.blocks().filter(|block| block.pending).count();
    let is_completion = |event: Event| event.action() == Action::FreeCompleted;
    let lacks_completions = pairer.requests > still_pending && !events.iter().any(is_completion);
    if lacks_completions {
        pairer = Pairer::without_completions();
        pairer.finish(events);
    }

    let lacks_requests =
        pairer.requests == 0 && pairer.completions.iter().any(|place| !place.is_older());
    if lacks_requests {
        for older in &mut pairer.older {
            older.released = older.completed;
            let free = older
                .completed
                .event()
                .and_then(|number| events.get(number));
            older.free_stack = free.map_or(StackId::EMPTY, |free| free.stack);
        }
    }
    pairer
}

/// Finds each final block's allocation, and adds an older one for each block that no event made.
fn match_final_blocks(pairer: &mut Pairer, device: &Device) -> Vec<Survivor> {
    let traced = pairer.traced.len();
    let survivor = |place: Place, block: &Block| Survivor {
        index: place.joined(traced) as usize,
        size: block.size,
    };
    let mut open = std::mem::take(&mut pairer.open);
    let mut survivors = Vec::new();
    let mut unseen = Vec::new();
    for block in device.blocks() {
        let Some(place) = open.remove(&block.address) else {
            unseen.push(block);
            continue;
        };
        let allocation = pairer.get(place);
        if allocation.stack == StackId::EMPTY {
            allocation.stack = block.stack;
        }
        if sizes_agree(allocation, block) {
            survivors.push(survivor(place, block));
        } else {
            pairer.mismatches += 1;
        }
    }
    // What is still open should have been a final block, unless the file has no final state at all.
    if !device.segments.is_empty() {
        pairer.mismatches += open.len();
    }

    if traced > 0 {
        let known = pairer.traced.iter().chain(&pairer.older);
        pairer.mismatches += late_blocks::remove(&mut unseen, known);
    }
    for block in unseen {
        survivors.push(survivor(Place::older(pairer.older.len()), block));
        pairer.older.push(older_than_the_trace(block));
    }
    survivors
}

fn sizes_agree(allocation: &Allocation, block: &Block) -> bool {
    // Files that store no request give the block's size in its place.
    let may_lack_request = block.requested == block.size;
    allocation.requested == block.requested
        || (may_lack_request && allocation.requested < block.size)
}

fn older_than_the_trace(block: &Block) -> Allocation {
    Allocation {
        address: block.address,
        size: block.requested,
        requested: block.requested,
        born: Moment::START,
        released: if block.pending {
            Moment::START
        } else {
            Moment::NEVER
        },
        completed: Moment::NEVER,
        stack: block.stack,
        free_stack: StackId::EMPTY,
        context: block.context,
    }
}

/// Frees whose stacks all equal their allocations' could still have their own: `x = f()` in a loop frees where it
/// allocates. A shared list of frames settles it, and so does the same holding at many different places.
fn frees_repeat_allocations(pairer: &Pairer, recording: &Recording) -> bool {
    if pairer.frees_differ {
        return false;
    }
    let enough = if recording.frees_share_stacks {
        1
    } else {
        PLACES_BEYOND_CHANCE
    };
    let mut places = Set::default();
    for allocation in &pairer.traced {
        if allocation.released != Moment::NEVER && allocation.stack != StackId::EMPTY {
            places.insert(allocation.stack);
            if places.len() >= enough {
                return true;
            }
        }
    }
    false
}

/// Where frees repeat their allocation's stack, they tell where even an older block was made.
fn take_stacks_from_frees(older: &mut [Allocation]) {
    for allocation in older {
        if allocation.stack == StackId::EMPTY
            && let Some(stack) = allocation.free_stack()
        {
            allocation.stack = stack;
        }
    }
}
