//! Reduces a dict to the record that its keys show it to be: an event, a frame, a segment, a block or an annotation.

use super::words::action_named;
use super::{Builder, Key, Kind, Value, push};
use crate::model::recorder_format::RECORDER_FOLDER;
use crate::model::{
    Action, AnnotationEdge, Block, Context, ContextId, Event, Frame, Pool, Role, Segment, StackId,
    StrId,
};
use crate::read::error::Result;
use crate::read::limits::OBJECTS;

/// A block as the file gives it: its segment may still have to supply the address.
#[derive(Clone, Copy)]
pub struct RawBlock {
    pub block: Block,
    pub has_address: bool,
    pub active: bool,
}

pub struct RawSegment {
    pub device: u64,
    /// Still without blocks.
    pub segment: Segment,
    pub blocks: Value,
    /// 0 unless the segment is expandable and the file says.
    pub page_size: u64,
}

/// An event, as a decoder has read it.
pub struct EventFields {
    /// The id of its name.
    pub action: StrId,
    pub address: u64,
    pub size: u64,
    pub microseconds: Option<i64>,
    pub stack: StackId,
    /// An earlier object holds its list of frames too.
    pub is_stack_shared: bool,
    pub context: ContextId,
}

impl Builder {
    /// Reduces [`Self::fields`] if they are one of a snapshot's records.
    #[inline]
    pub fn close_fields(&mut self) -> Result<Option<Value>> {
        let has = |key| self.fields.has(key);
        let value = if self.fields.of_kind(Key::Action, Kind::Str).is_some() {
            self.close_event()
        } else if self.holds_frame() {
            self.close_frame()
        } else if has(Key::Blocks) && has(Key::TotalSize) {
            self.close_segment()
        } else if (has(Key::State) && has(Key::Size)) || has(Key::RealSize) {
            self.close_block()
        } else if has(Key::Stage) && has(Key::Name) {
            self.close_annotation()
        } else {
            return Ok(None);
        };
        value.map(Some)
    }

    /// Whether [`Self::fields`] are a frame's.
    #[inline]
    pub fn holds_frame(&self) -> bool {
        let has = |key| self.fields.has(key);
        has(Key::Name) && (has(Key::Filename) || has(Key::Line)) && !has(Key::Action)
    }

    #[inline]
    fn close_event(&mut self) -> Result<Value> {
        let action = action_named(self.fields.str(Key::Action));
        let Some((address, size)) = self.address_and_size(action) else {
            return Err(self.damaged("an event lacks a whole-number `addr` or `size`"));
        };
        let fields = EventFields {
            action: self.fields.str(Key::Action),
            address,
            size,
            microseconds: self.microseconds(),
            stack: self.frames()?,
            is_stack_shared: self.fields.frames_shared,
            context: self.context(),
        };
        self.add_event(&fields)
    }

    #[inline(always)]
    pub fn add_event(&mut self, fields: &EventFields) -> Result<Value> {
        let EventFields {
            address,
            size,
            stack,
            context,
            ..
        } = *fields;
        let action = action_named(fields.action);
        let is_free_with_stack = action == Action::FreeRequested && stack != StackId::EMPTY;
        self.frees_share_stacks |= is_free_with_stack && fields.is_stack_shared;
        let time = nanoseconds(fields.microseconds);
        let event = Event::new(action, address, size, time, stack, context);
        let index = self.event_count;
        OBJECTS.check(index)?;
        self.event_count += 1;
        self.has_real_event |= action.changes_state();
        self.largest_size = self.largest_size.max(size);
        self.recent_events.push(event);
        Ok(Value::new(Kind::Event, index))
    }

    /// `None` if the event lacks what its action needs. One that changes no state needs no address.
    #[inline]
    fn address_and_size(&self, action: Action) -> Option<(u64, u64)> {
        let address = self.fields.int(Key::Addr);
        let size = self.fields.int(Key::Size);
        if action.changes_state() {
            return Some((address?, size?));
        }
        if action == Action::Other && size.is_none() {
            return Some((0, 0));
        }
        // An out-of-memory has the device's free bytes in place of an address, under either key.
        let device_free = self.fields.int(Key::DeviceFree);
        let stated = if action == Action::Oom {
            device_free.or(address)
        } else {
            address.or(device_free)
        };
        Some((stated.unwrap_or(Event::UNKNOWN_FREE), size?))
    }

    #[inline]
    fn microseconds(&self) -> Option<i64> {
        match self.fields.int(Key::TimeUs) {
            Some(int) => Some(int as i64),
            None => Some(f64::from_bits(self.fields.of_kind(Key::TimeUs, Kind::Float)?) as i64),
        }
    }

    /// The context of the event that was added last, unless that is an out-of-memory or the like. Those may have
    /// other keys than an `addr`.
    pub fn usual_context(&self) -> Option<ContextId> {
        let last = self.recent_events.last()?;
        Some(last.context()).filter(|_| last.action().changes_state())
    }

    #[inline]
    fn context(&mut self) -> ContextId {
        let fields = &self.fields;
        let context = Context {
            stream: fields.int(Key::Stream).unwrap_or(0) as i64,
            pool: self.pool_at(Key::PoolId),
            compile_context: fields.str(Key::CompileContext),
            user_metadata: fields.str(Key::UserMetadata),
            category: fields.str(Key::Category),
            input_shapes: fields.str(Key::SavedShapes),
            forward: fields.stack(Key::ForwardFrames),
            modules: fields.stack(Key::SavedModules),
        };
        if context != self.last_context {
            self.last_context = context;
            self.last_context_id = self.tables.add_context(context);
        }
        self.last_context_id
    }

    #[inline]
    fn pool_at(&self, key: Key) -> Option<Pool> {
        let index = self.fields.of_kind(key, Kind::Pool)?;
        Some(self.pools[index as usize])
    }

    /// Reducing a frame twice does no harm, unlike any other record.
    #[inline]
    pub fn close_frame(&mut self) -> Result<Value> {
        let fields = &self.fields;
        // An unknown line is -1, and some symbolizers give a byte offset.
        let line = u32::try_from(fields.int(Key::Line).unwrap_or(0)).unwrap_or(0);
        let mut frame = Frame::new(fields.str(Key::Name), fields.str(Key::Filename), line, None);
        if fields.has(Key::SavedRole) {
            frame.role = Role::named(self.tables.str(fields.str(Key::SavedRole)));
        }
        if fields.has(Key::FxOriginalTrace) {
            frame.source = self.traceback(fields.str(Key::FxOriginalTrace))?;
        }
        let (file, known_frames) = (frame.file, self.tables.frames().len());
        let id = self.tables.add_frame(frame);
        if id.0 as usize == known_frames && self.is_recorders(file) {
            self.recorder_frames.insert(id);
        }
        OBJECTS.check(id.0.into())?;
        Ok(Value::new(Kind::Frame, id.0.into()))
    }

    fn is_recorders(&mut self, file: StrId) -> bool {
        let is_recorders = self.recorder_files.entry(file);
        *is_recorders.or_insert_with(|| self.tables.str(file).contains(RECORDER_FOLDER))
    }

    /// A block, or an entry of a legacy block's `history`.
    fn close_block(&mut self) -> Result<Value> {
        let fields = &self.fields;
        let Some(size) = fields.int(Key::Size).or(fields.int(Key::RealSize)) else {
            return Err(self.damaged("a block's size is not a whole number"));
        };
        let address = fields.int(Key::Address);
        let requested = fields.int(Key::RequestedSize);
        let state = self.tables.str(fields.str(Key::State));
        let active = state != "inactive";
        let pending = matches!(state, "active_pending_free" | "active_awaiting_free");
        let mut block = Block {
            address: address.unwrap_or(0),
            size,
            requested: requested.unwrap_or(size),
            pending,
            stack: self.frames()?,
            context: self.context(),
        };
        if let Some(occupant) = self.legacy_occupant() {
            block.requested = requested.unwrap_or(occupant.size);
            block.stack = occupant.stack;
        }
        let raw = RawBlock {
            block,
            has_address: address.is_some(),
            active,
        };
        push(&mut self.blocks, raw, Kind::Block)
    }

    /// Old releases keep a block's request and frames in the first entry of its `history`.
    fn legacy_occupant(&self) -> Option<Block> {
        let entry = self.items(self.fields.get(Key::History)?).next()?;
        match entry.kind {
            Kind::Block => Some(self.blocks[entry.index()].block),
            _ => None,
        }
    }

    fn close_segment(&mut self) -> Result<Value> {
        let fields = &self.fields;
        let (Some(address), Some(size)) = (fields.int(Key::Address), fields.int(Key::TotalSize))
        else {
            return Err(self.damaged("a segment lacks a whole-number `address` or `total_size`"));
        };
        let segment_type = fields.get(Key::SegmentType);
        let segment = Segment {
            address,
            size,
            stream: fields.int(Key::Stream).unwrap_or(0) as i64,
            pool: self.pool_at(Key::SegmentPoolId).unwrap_or_default(),
            small: segment_type.map(|name| self.text(name) == Some("small")),
            expandable: fields.flag(Key::IsExpandable),
            blocks: Vec::new(),
        };
        let raw = RawSegment {
            device: fields.int(Key::Device).unwrap_or(0),
            segment,
            blocks: fields.get(Key::Blocks).unwrap_or(Value::OTHER),
            page_size: fields.int(Key::PageSize).unwrap_or(0),
        };
        push(&mut self.segments, raw, Kind::Segment)
    }

    fn close_annotation(&mut self) -> Result<Value> {
        let fields = &self.fields;
        let edge = AnnotationEdge {
            name: fields.str(Key::Name),
            start: self.tables.str(fields.str(Key::Stage)) == "START",
            device: fields
                .int(Key::Device)
                .and_then(|device| device.try_into().ok()),
            time: nanoseconds(self.microseconds()),
        };
        push(&mut self.annotations, edge, Kind::Annotation)
    }
}

#[inline(always)]
fn nanoseconds(microseconds: Option<i64>) -> i64 {
    microseconds.map_or(Event::NO_TIME, |time| time.saturating_mul(1000))
}
