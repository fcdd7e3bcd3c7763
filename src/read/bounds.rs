//! Limits that can only be checked on a whole recording.

use super::error::{ReadError, Result};
use super::limits;
use crate::model::{Recording, Set, StackId};

impl Recording {
    /// `bytes` is the length of the pickle or JSON that it came from.
    pub(super) fn checked(self, bytes: u64) -> Result<Self> {
        self.check_sizes()?;
        self.check_paths(bytes)?;
        Ok(self)
    }

    /// After this, no sum of sizes can overflow.
    fn check_sizes(&self) -> Result<()> {
        let mut total = 0u64;
        let mut add = |bytes| total = total.saturating_add(bytes);
        if let Some(saved) = self.saved() {
            let peaks = saved
                .other_peaks
                .iter()
                .map(|(_, peaks)| peaks)
                .chain([&saved.peaks]);
            peaks
                .flat_map(|peaks| {
                    [
                        Some(peaks.allocated),
                        peaks.active,
                        peaks.requested,
                        peaks.reserved,
                    ]
                })
                .flatten()
                .for_each(&mut add);
            add(saved.cached);
        }
        for device in &self.devices {
            // In real files this bound is far below the limit, which spares a pass over the events.
            let bound = self.largest_size.saturating_mul(device.events.len() as u64);
            if bound < limits::TOTAL_BYTES.max / 2 / self.devices.len() as u64 {
                add(bound);
            } else {
                // A failed request may be of any size: it is never added to anything.
                self.events_of(device)
                    .iter()
                    .filter(|event| event.action().changes_state())
                    .for_each(|event| add(event.size));
            }
            for segment in &device.segments {
                add(segment.size);
                segment
                    .blocks
                    .iter()
                    .for_each(|block| add(block.size.max(block.requested)));
            }
            device
                .totals
                .iter()
                .for_each(|totals| add(totals.allocated.max(totals.reserved)));
        }
        limits::TOTAL_BYTES.check(total)
    }

    /// A file spells each distinct stack out, but may share the source frames and forward stacks that are spliced
    /// into them. After this, all call paths together are no longer than a multiple of its `bytes`.
    fn check_paths(&self, bytes: u64) -> Result<()> {
        let tables = &self.tables;
        let has_sources = tables.frames().any(|frame| frame.source != StackId::EMPTY);
        if !has_sources
            && tables
                .contexts()
                .all(|context| context.forward == StackId::EMPTY)
        {
            return Ok(());
        }
        let length = |stack| {
            tables
                .stack(stack)
                .iter()
                .map(|&frame| 1 + tables.stack(tables.frame(frame).source).len() as u64)
                .sum()
        };
        let lengths: Vec<u64> = (0..tables.stack_count() as u32)
            .map(StackId)
            .map(length)
            .collect();
        let blocks = self
            .devices
            .iter()
            .flat_map(|device| &device.segments)
            .flat_map(|segment| &segment.blocks);
        let uses = self
            .events
            .iter()
            .map(|event| (event.stack, event.context()))
            .chain(blocks.map(|block| (block.stack, block.context)));
        let paths: Set<_> = uses
            .map(|(stack, context)| [stack, tables.context(context).forward])
            .collect();
        let steps: u64 = paths
            .iter()
            .flatten()
            .map(|stack| lengths[stack.0 as usize])
            .fold(0, u64::saturating_add);
        if steps > limits::PATH_ALLOWANCE + bytes {
            return Err(ReadError::Limit(
                "its shared stacks come to more frames than the file has bytes".into(),
            ));
        }
        Ok(())
    }
}
