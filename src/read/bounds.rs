//! Limits that can only be checked on a whole recording.

use super::error::{ReadError, Result};
use super::limits::{PATH_ALLOWANCE, TOTAL_BYTES};
use crate::model::{ContextId, Device, Excerpt, Metric, Recording, Set, StackId, Tables};

/// `file_bytes` is the length of the pickle or JSON that `recording` came from.
pub fn check(recording: &Recording, file_bytes: u64) -> Result<()> {
    check_sizes(recording)?;
    check_paths(recording, file_bytes)
}

/// A sum that stops at the largest number in place of overflowing.
#[derive(Default)]
struct Total(u64);

impl Total {
    fn add(&mut self, amount: u64) {
        self.0 = self.0.saturating_add(amount);
    }
}

/// After this, no sum of sizes can overflow.
fn check_sizes(recording: &Recording) -> Result<()> {
    let mut total = Total::default();
    if let Some(excerpt) = &recording.excerpt {
        total.add(excerpt_bytes(excerpt));
    }
    for device in &recording.devices {
        total.add(event_bytes(recording, device));
        for segment in &device.segments {
            total.add(segment.size);
        }
        for block in device.blocks() {
            total.add(block.size.max(block.requested));
        }
        for totals in &device.totals {
            total.add(totals.allocated.max(totals.reserved));
        }
    }
    TOTAL_BYTES.check(total.0)
}

fn excerpt_bytes(excerpt: &Excerpt) -> u64 {
    let mut total = Total(excerpt.cached.unwrap_or(0));
    for device in &excerpt.devices {
        for metric in Metric::ALL {
            total.add(device.peaks.get(metric).unwrap_or(0));
        }
    }
    total.0
}

/// At least the sum of the sizes in the device's events.
fn event_bytes(recording: &Recording, device: &Device) -> u64 {
    let events = recording.events_of(device);
    // A rough bound spares a pass over the events. The bounds of all devices together may use half of the limit,
    // and in real files they are far below that.
    let rough_bound = recording.largest_size.saturating_mul(events.len() as u64);
    if rough_bound < TOTAL_BYTES.max / 2 / recording.devices.len() as u64 {
        return rough_bound;
    }
    let mut total = Total::default();
    for event in events.iter() {
        // A failed request may be of any size: it is never added to anything.
        if event.action().changes_state() {
            total.add(event.size);
        }
    }
    total.0
}

/// The stacks that a call path is put together from.
#[derive(PartialEq, Eq, Hash)]
struct PathParts {
    own: StackId,
    forward: StackId,
    modules: StackId,
}

impl PathParts {
    fn new(tables: &Tables, own: StackId, context: ContextId) -> Self {
        let context = tables.context(context);
        Self {
            own,
            forward: context.forward,
            modules: context.modules,
        }
    }
}

/// A file spells each distinct stack out, but may share the source frames, forward stacks and modules that are
/// spliced into them. After this, all call paths together are not much longer than the file.
fn check_paths(recording: &Recording, file_bytes: u64) -> Result<()> {
    let tables = &recording.tables;
    if !has_spliced_stacks(tables) {
        return Ok(());
    }
    let mut paths = Set::default();
    for event in recording.events.all().iter() {
        paths.insert(PathParts::new(tables, event.stack, event.context()));
    }
    for block in recording.devices.iter().flat_map(Device::blocks) {
        paths.insert(PathParts::new(tables, block.stack, block.context));
    }

    let lengths: Vec<u64> = (0..tables.stack_count() as u32)
        .map(|id| length_with_sources(tables, StackId(id)))
        .collect();
    let mut steps = Total::default();
    for path in paths {
        for stack in [path.own, path.forward, path.modules] {
            steps.add(lengths[stack.0 as usize]);
        }
    }
    if steps.0 > PATH_ALLOWANCE + file_bytes {
        return Err(ReadError::Limit(
            "its shared stacks come to more frames than the file has bytes".into(),
        ));
    }
    Ok(())
}

fn has_spliced_stacks(tables: &Tables) -> bool {
    tables.frames().any(|frame| frame.source != StackId::EMPTY)
        || tables
            .contexts()
            .any(|context| context.forward != StackId::EMPTY || context.modules != StackId::EMPTY)
}

fn length_with_sources(tables: &Tables, stack: StackId) -> u64 {
    let mut length = 0;
    for &frame in tables.stack(stack) {
        length += 1 + tables.stack(tables.frame(frame).source).len() as u64;
    }
    length
}
