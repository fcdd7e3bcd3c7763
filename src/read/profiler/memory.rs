//! Splits a trace's memory events by device, in the order in which the allocator saw them.

use super::{MemoryEvent, Trace};
use crate::model::units::count;
use crate::model::{Action, Context, Device, DeviceId, Event, Set, Totals};

/// Threads stamp an event outside the allocator's lock, so it can be this many places out of order.
const REORDER_WINDOW: usize = 8;

impl Trace {
    pub(super) fn assign_devices(&mut self) {
        self.memory
            .sort_by_key(|event| &self.devices[event.device as usize]);
        let recording = &mut self.recording;
        for events in self.memory.chunk_by(|a, b| a.device == b.device) {
            let id = self.devices[events[0].device as usize].clone();
            let mut events = events.to_vec();
            events.retain(|event| event.bytes != 0);
            if id == DeviceId::Cpu {
                recording.notes.extend(drop_shared_memory(&mut events));
            }
            order_by_totals(&mut events);
            if id == DeviceId::Cpu {
                forget_earlier_profiles(&mut events);
            }

            let first = recording.events.len();
            let mut latest = i64::MIN;
            for event in &events {
                let (action, address) = match event.bytes {
                    _ if event.out_of_memory => (Action::Oom, Event::UNKNOWN_FREE),
                    ..0 => (Action::Free, event.address),
                    _ => (Action::Alloc, event.address),
                };
                let context = Context {
                    input_shapes: event.input_shapes,
                    forward: event.forward,
                    ..Context::default()
                };
                let context = recording.tables.add_context(context);
                latest = latest.max(event.time);
                recording.largest_size = recording.largest_size.max(event.bytes.unsigned_abs());
                recording.events.push(Event::new(
                    action,
                    address,
                    event.bytes.unsigned_abs(),
                    latest,
                    event.stack,
                    context,
                ));
            }
            let totals = events
                .iter()
                .map(|event| event.totals)
                .collect::<Option<Vec<Totals>>>()
                .unwrap_or_default();
            if !events.is_empty() {
                recording.devices.push(Device {
                    id,
                    events: first..recording.events.len(),
                    segments: Vec::new(),
                    totals,
                });
            }
        }
    }
}

/// Memory mapped for sharing between processes is reported, but bypasses the counter.
fn drop_shared_memory(events: &mut Vec<MemoryEvent>) -> Option<String> {
    let mut mapped = Set::default();
    let mut dropped = 0;
    events.retain(|event| {
        if event.bytes > 0
            && !event.out_of_memory
            && event
                .totals
                .is_some_and(|t| t.allocated == 0 && t.reserved > 0)
        {
            dropped += 1;
            mapped.insert(event.address);
            return false;
        }
        !(event.bytes < 0 && mapped.remove(&event.address))
    });
    let blocks = count(dropped, "block");
    (dropped > 0).then(|| {
        format!("Shared CPU memory ({blocks}) is left out, as it is from the profiler's totals.")
    })
}

/// The CPU's total runs on from one profile of a process to the next, and misses every free between them. What it
/// starts with is therefore no memory in use. Taking that out, with the frees of those blocks, leaves the trace that
/// a fresh process would give.
fn forget_earlier_profiles(events: &mut Vec<MemoryEvent>) {
    let Some(first) = events.first() else { return };
    let own_bytes = if first.out_of_memory { 0 } else { first.bytes };
    let mut inherited = first.totals.map_or(0, |totals| {
        totals
            .allocated
            .saturating_add_signed(own_bytes.saturating_neg())
    });
    let mut live = Set::default();
    events.retain_mut(|event| {
        if event.bytes < 0 && !live.remove(&event.address) {
            inherited = inherited.saturating_sub(event.bytes.unsigned_abs());
            return false;
        }
        if event.bytes > 0 && !event.out_of_memory {
            live.insert(event.address);
        }
        if let Some(totals) = &mut event.totals {
            totals.allocated = totals.allocated.saturating_sub(inherited);
        }
        true
    });
}

/// Where an event does not follow from the total before it, moves up a near one that does.
fn order_by_totals(events: &mut [MemoryEvent]) {
    let follows =
        |previous: &MemoryEvent, event: &MemoryEvent| match (previous.totals, event.totals) {
            (Some(before), Some(after)) => {
                before
                    .allocated
                    .wrapping_add_signed(if event.out_of_memory { 0 } else { event.bytes })
                    == after.allocated
            }
            _ => true,
        };
    for index in 1..events.len() {
        let (done, rest) = events.split_at_mut(index);
        let next = rest[0];
        // One thread's events are never out of order among themselves, unless they tie.
        let can_precede =
            |event: &MemoryEvent| event.thread != next.thread || event.time == next.time;
        let mut near = rest.iter().take(REORDER_WINDOW);
        if let Some(found) =
            near.position(|event| can_precede(event) && follows(&done[index - 1], event))
        {
            rest[..=found].rotate_right(1);
        }
    }
}
