//! Gives one of several snapshots in a value tables and events of its own, so that it is analysed exactly as it
//! would be in a file by itself.

use super::budget::Budget;
use crate::model::{
    Context, ContextId, Event, EventList, Frame, FrameId, Map, Recording, StackId, StrId, Tables,
};
use crate::read::error::Result;

/// `recording` refers to the `tables` and `events` of the whole value, and has none of its own yet.
pub fn extract(
    mut recording: Recording,
    tables: &Tables,
    events: &EventList,
    budget: &mut Budget,
) -> Result<Recording> {
    let mut copier = Copier {
        from: tables,
        to: Tables::default(),
        strings: Map::default(),
        stacks: Map::default(),
        contexts: Map::default(),
        budget,
    };
    // Blocks come before events, as in a file, since notebook cells are numbered as they are met.
    let segments = recording
        .devices
        .iter_mut()
        .flat_map(|device| &mut device.segments);
    for block in segments.flat_map(|segment| &mut segment.blocks) {
        block.stack = copier.stack(block.stack)?;
        block.context = copier.context(block.context)?;
    }
    for device in &mut recording.devices {
        let first = recording.events.len();
        for event in events.part(device.events.clone()).iter() {
            let stack = copier.stack(event.stack)?;
            let context = copier.context(event.context())?;
            recording.events.push(Event::new(
                event.action(),
                event.address,
                event.size,
                event.time,
                stack,
                context,
            ));
        }
        device.events = first..recording.events.len();
    }
    for annotation in &mut recording.annotations {
        annotation.name = copier.string(annotation.name)?;
    }
    recording.tables = copier.to;
    Ok(recording)
}

/// Copies entries from one set of tables to another, each once.
struct Copier<'a> {
    from: &'a Tables,
    to: Tables,
    strings: Map<StrId, StrId>,
    stacks: Map<StackId, StackId>,
    contexts: Map<ContextId, ContextId>,
    budget: &'a mut Budget,
}

impl Copier<'_> {
    fn string(&mut self, id: StrId) -> Result<StrId> {
        if let Some(&copy) = self.strings.get(&id) {
            return Ok(copy);
        }
        let text = self.from.str(id);
        self.budget.spend(text.len() as u64)?;
        let copy = self.to.add_str(text.as_bytes());
        self.strings.insert(id, copy);
        Ok(copy)
    }

    fn frame(&mut self, id: FrameId) -> Result<FrameId> {
        let frame = *self.from.frame(id);
        let name = self.string(frame.name)?;
        let file = self.string(frame.file)?;
        // Source frames have no source of their own, so this recurses once at most.
        let source = if frame.source == StackId::EMPTY {
            frame.source
        } else {
            self.stack(frame.source)?
        };
        Ok(self.to.add_frame(Frame {
            name,
            file,
            source,
            ..frame
        }))
    }

    fn stack(&mut self, id: StackId) -> Result<StackId> {
        if let Some(&copy) = self.stacks.get(&id) {
            return Ok(copy);
        }
        let frames = self.from.stack(id);
        self.budget.spend(frames.len() as u64)?;
        let frames = frames
            .iter()
            .map(|&frame| self.frame(frame))
            .collect::<Result<Vec<_>>>()?;
        let copy = self.to.add_stack(&frames);
        self.stacks.insert(id, copy);
        Ok(copy)
    }

    fn context(&mut self, id: ContextId) -> Result<ContextId> {
        if let Some(&copy) = self.contexts.get(&id) {
            return Ok(copy);
        }
        let context = *self.from.context(id);
        let context = Context {
            compile_context: self.string(context.compile_context)?,
            user_metadata: self.string(context.user_metadata)?,
            category: self.string(context.category)?,
            input_shapes: self.string(context.input_shapes)?,
            forward: self.stack(context.forward)?,
            modules: self.stack(context.modules)?,
            ..context
        };
        let copy = self.to.add_context(context);
        self.contexts.insert(id, copy);
        Ok(copy)
    }
}
