//! Splits a trace's memory events by device, in the order in which the allocator saw them.

use super::MemoryEvent;
use crate::model::{
    Action, Context, Device, DeviceId, Event, IndexSet, Omission, Recording, Set, Totals,
};

/// Threads stamp an event outside the allocator's lock, so it can be this many places out of order.
const REORDER_WINDOW: usize = 8;

/// Adds each device that has any of `events`, which are in time order.
pub fn add_devices(
    mut events: Vec<MemoryEvent>,
    devices: &IndexSet<DeviceId>,
    recording: &mut Recording,
) {
    events.retain(|event| event.bytes != 0);
    events.sort_by_key(|event| &devices[event.device as usize]);
    for of_device in events.chunk_by(|a, b| a.device == b.device) {
        let id = &devices[of_device[0].device as usize];
        let mut events = of_device.to_vec();
        if *id == DeviceId::Cpu {
            let shared_blocks = drop_shared_memory(&mut events);
            if shared_blocks > 0 {
                recording
                    .omissions
                    .push(Omission::SharedCpuBlocks(shared_blocks));
            }
            order_by_totals(&mut events);
            forget_earlier_profiles(&mut events);
        } else {
            order_by_totals(&mut events);
        }
        if !events.is_empty() {
            add_device(id, &events, recording);
        }
    }
}

fn add_device(id: &DeviceId, events: &[MemoryEvent], recording: &mut Recording) {
    let first = recording.events.len();
    // An event that was moved keeps time from running backwards by taking that of the one before it.
    let mut time = i64::MIN;
    for event in events {
        time = time.max(event.time);
        let (action, address) = if event.out_of_memory {
            (Action::Oom, Event::UNKNOWN_FREE)
        } else if event.is_free() {
            (Action::Free, event.address)
        } else {
            (Action::Alloc, event.address)
        };
        let context = recording.tables.add_context(Context {
            input_shapes: event.input_shapes,
            forward: event.forward,
            ..Context::default()
        });
        let size = event.bytes.unsigned_abs();
        recording.largest_size = recording.largest_size.max(size);
        recording.events.push(Event::new(
            action,
            address,
            size,
            time,
            event.stack,
            context,
        ));
    }
    // The totals are of use only if every event has them.
    let totals: Option<Vec<Totals>> = events.iter().map(|event| event.totals).collect();
    recording.devices.push(Device {
        id: id.clone(),
        events: first..recording.events.len(),
        segments: Vec::new(),
        totals: totals.unwrap_or_default(),
        total_memory: None,
    });
}

/// Memory mapped for sharing between processes is reported, but bypasses the counter. Takes out its events, and
/// returns the number of its blocks.
fn drop_shared_memory(events: &mut Vec<MemoryEvent>) -> usize {
    let mut mapped = Set::default();
    let mut dropped = 0;
    events.retain(|event| {
        if event.is_free() {
            let was_mapped = mapped.remove(&event.address);
            return !was_mapped;
        }
        if maps_shared_memory(event) {
            mapped.insert(event.address);
            dropped += 1;
            return false;
        }
        true
    });
    dropped
}

/// Any other allocation leaves something allocated.
fn maps_shared_memory(event: &MemoryEvent) -> bool {
    let bypasses_counter = |totals: Totals| totals.allocated == 0 && totals.reserved > 0;
    event.is_allocation() && event.totals.is_some_and(bypasses_counter)
}

/// The CPU's total runs on from one profile of a process to the next, and misses every free between them. What it
/// starts with is therefore no memory in use. Taking that out, with the frees of those blocks, leaves the trace that
/// a fresh process would give:
///
/// ```text
/// event    total   inherited   new total
/// +10 A      110         100          10
/// -30 B       80          70           -     B is from an earlier profile
/// +20 C      100          70          30
/// ```
fn forget_earlier_profiles(events: &mut Vec<MemoryEvent>) {
    let mut inherited = events.first().and_then(allocated_before).unwrap_or(0);
    let mut live = Set::default();
    events.retain_mut(|event| {
        if event.is_allocation() {
            live.insert(event.address);
        } else if event.is_free() && !live.remove(&event.address) {
            inherited = inherited.saturating_sub(event.bytes.unsigned_abs());
            return false;
        }
        if let Some(totals) = &mut event.totals {
            totals.allocated = totals.allocated.saturating_sub(inherited);
        }
        true
    });
}

fn allocated_before(event: &MemoryEvent) -> Option<u64> {
    let after = event.totals?.allocated;
    Some(after.saturating_add_signed(event.change().saturating_neg()))
}

/// Where an event does not follow from the total before it, moves up a near one that does. After a total of 100,
/// `+5 to 125, +20 to 120` becomes `+20 to 120, +5 to 125`.
fn order_by_totals(events: &mut [MemoryEvent]) {
    for index in 1..events.len() {
        let (done, rest) = events.split_at_mut(index);
        let previous = &done[index - 1];
        let fits = |event: &MemoryEvent| may_overtake(event, &rest[0]) && follows(previous, event);
        if let Some(found) = rest.iter().take(REORDER_WINDOW).position(fits) {
            rest[..=found].rotate_right(1);
        }
    }
}

/// One thread's events are never out of order among themselves, unless they tie.
fn may_overtake(event: &MemoryEvent, earlier: &MemoryEvent) -> bool {
    event.thread != earlier.thread || event.time == earlier.time
}

fn follows(previous: &MemoryEvent, event: &MemoryEvent) -> bool {
    let (Some(before), Some(after)) = (previous.totals, event.totals) else {
        return true;
    };
    before.allocated.wrapping_add_signed(event.change()) == after.allocated
}
