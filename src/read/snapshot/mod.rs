//! Builds a recording from the dicts and lists of a snapshot, whether a pickle or JSON supplies them.
//!
//! A decoder hands over each container as it closes. A dict is known by its keys and not by where it lies,
//! since a pickle gives the contents before the context.

mod assemble;
mod lists;
mod store;
mod traceback;
mod value;

pub use store::Follower;
pub use value::{Fields, Key, Kind, Packed, Value};

use super::error::{ReadError, Result};
use super::limits::OBJECTS;
use crate::model::{
    Action, AnnotationEdge, Block, Context, ContextId, Event, Frame, FrameId, IndexSet, Map, Pool, Recording, Role,
    Segment, StackId, StrId,
};
use lists::List;
use store::EventStore;

const NOT_AVAILABLE: &[u8] = b"N/A";

/// A block as the file gives it: its segment may still have to supply the address.
#[derive(Clone, Copy)]
struct RawBlock {
    block: Block,
    has_address: bool,
    active: bool,
}

struct RawSegment {
    device: u64,
    /// Still without blocks.
    segment: Segment,
    blocks: Value,
}

pub struct Builder {
    /// Position in the input, for messages and for bounding what sharing can multiply.
    pub offset: u64,
    /// The dict that [`Self::close_fields`] reduces.
    pub fields: Fields,
    recording: Recording,
    events: EventStore,
    pools: IndexSet<Pool>,
    lists: Vec<List>,
    maps: Vec<Vec<Value>>,
    blocks: Vec<RawBlock>,
    segments: Vec<RawSegment>,
    annotations: Vec<AnnotationEdge>,
    tracebacks: Map<StrId, StackId>,
    /// Neighbouring events nearly always share a context.
    last_context: (Context, ContextId),
    not_available: StrId,
    scratch: Vec<FrameId>,
}

impl Builder {
    pub fn new(follower: Option<Follower>) -> Self {
        let mut recording = Recording::default();
        let keys = Key::ALL.iter().map(|&(_, name)| name);
        for name in keys.chain(Action::ALL.map(|(_, name)| name)) {
            recording.tables.add_str(name.as_bytes());
        }
        Self {
            offset: 0,
            not_available: recording.tables.add_str(NOT_AVAILABLE),
            fields: Fields::default(),
            recording,
            events: EventStore::new(follower),
            pools: IndexSet::from_iter([Pool::default()]),
            lists: Vec::new(),
            maps: Vec::new(),
            blocks: Vec::new(),
            segments: Vec::new(),
            annotations: Vec::new(),
            tracebacks: Map::default(),
            last_context: Default::default(),
            scratch: Vec::new(),
        }
    }

    #[inline]
    pub fn string(&mut self, bytes: &[u8]) -> Value {
        // Every event spells `N/A` anew.
        let id = if bytes == NOT_AVAILABLE { self.not_available } else { self.recording.tables.add_str(bytes) };
        Value::new(Kind::Str, id.0.into())
    }

    pub fn text(&self, value: Value) -> Option<&str> {
        (value.kind == Kind::Str).then(|| self.recording.tables.str(StrId(value.data as u32)))
    }

    #[inline]
    pub fn pool(&mut self, pool: Pool) -> Value {
        Value::new(Kind::Pool, if pool.is_private() { self.pools.insert_full(pool).0 as u64 } else { 0 })
    }

    /// Whether anything that only a snapshot holds has been seen.
    pub fn has_content(&self) -> bool {
        !(self.events.len() == 0 && self.blocks.is_empty() && self.segments.is_empty())
    }

    /// Reduces a finished dict, given as alternating keys and values.
    pub fn close_dict(&mut self, pairs: &[Value]) -> Result<Value> {
        self.fields.load(pairs);
        if let Some(value) = self.close_fields()? {
            return Ok(value);
        }
        use Key::*;
        let kept = [Segments, DeviceTraces, AllocConf, MaxSplitSize, ExpandableSegments, Divisions, FirstDivision];
        if !kept.iter().any(|&key| self.fields.has(key)) {
            return Ok(Value::OTHER);
        }
        push(&mut self.maps, pairs.to_vec(), Kind::Map)
    }

    /// Reduces [`Self::fields`] if they are one of a snapshot's records.
    #[inline]
    pub fn close_fields(&mut self) -> Result<Option<Value>> {
        let fields = &self.fields;
        let value = if fields.of_kind(Key::Action, Kind::Str).is_some() {
            self.event()
        } else if self.holds_frame() {
            self.frame()
        } else if fields.has(Key::Blocks) && fields.has(Key::TotalSize) {
            self.segment()
        } else if fields.has(Key::State) && fields.has(Key::Size) || fields.has(Key::RealSize) {
            self.block()
        } else if fields.has(Key::Stage) && fields.has(Key::Name) {
            self.annotation()
        } else {
            return Ok(None);
        };
        value.map(Some)
    }

    /// Whether [`Self::fields`] are a frame's. Reducing a frame twice does no harm, unlike any other record.
    #[inline]
    pub fn holds_frame(&self) -> bool {
        let has = |key| self.fields.has(key);
        has(Key::Name) && (has(Key::Filename) || has(Key::Line)) && !has(Key::Action)
    }

    #[inline]
    fn event(&mut self) -> Result<Value> {
        let fields = &self.fields;
        let action = value::action_named(fields.str(Key::Action));
        let (address, size) = match (fields.int(Key::Addr), fields.int(Key::Size)) {
            (Some(address), Some(size)) if action != Action::Oom => (address, size),
            (address, Some(size)) if !action.changes_state() => {
                (fields.int(Key::DeviceFree).or(address).unwrap_or(Event::UNKNOWN_FREE), size)
            }
            _ if action == Action::Other => (0, 0),
            _ => return Err(self.damaged("an event lacks a whole-number `addr` or `size`")),
        };
        let time = self.time();
        let stack = self.stack(Key::Frames)?;
        if action == Action::FreeRequested && stack != StackId::EMPTY {
            self.recording.frees_share_stacks |= self.fields.frames_shared;
        }
        let event = Event::new(action, address, size, time, stack, self.context());
        let index = self.events.len() as u64;
        OBJECTS.check(index)?;
        self.recording.largest_size = self.recording.largest_size.max(size);
        self.events.push(event);
        Ok(Value::new(Kind::Event, index))
    }

    #[inline]
    fn time(&self) -> i64 {
        match self.fields.get(Key::TimeUs) {
            Some(Value { kind: Kind::Int, data, .. }) => (data as i64).saturating_mul(1000),
            Some(Value { kind: Kind::Float, data, .. }) => (f64::from_bits(data) as i64).saturating_mul(1000),
            _ => Event::NO_TIME,
        }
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
            input_shapes: StrId::EMPTY,
            forward: StackId(
                fields
                    .of_kind(Key::ForwardFrames, Kind::Stack)
                    .or(fields.of_kind(Key::SavedModules, Kind::Stack))
                    .unwrap_or(0) as u32,
            ),
        };
        if context != self.last_context.0 {
            self.last_context = (context, self.recording.tables.add_context(context));
        }
        self.last_context.1
    }

    #[inline]
    fn pool_at(&self, key: Key) -> Option<Pool> {
        self.fields.of_kind(key, Kind::Pool).map(|index| self.pools[index as usize])
    }

    #[inline]
    fn frame(&mut self) -> Result<Value> {
        let fields = &self.fields;
        // An unknown line is -1, and some symbolizers give a byte offset.
        let line = fields.int(Key::Line).and_then(|line| u32::try_from(line).ok()).unwrap_or(0);
        let mut frame = Frame::new(fields.str(Key::Name), fields.str(Key::Filename), line, None);
        if fields.has(Key::SavedRole) {
            frame.role = Role::ALL.iter().find(|(_, name)| self.is(Key::SavedRole, name)).map(|&(role, _)| role);
        }
        if fields.has(Key::FxOriginalTrace) {
            frame.source = self.traceback(fields.str(Key::FxOriginalTrace))?;
        }
        let id = self.recording.tables.add_frame(frame);
        OBJECTS.check(id.0.into())?;
        Ok(Value::new(Kind::Frame, id.0.into()))
    }

    /// A block, or an entry of a legacy block's `history`.
    fn block(&mut self) -> Result<Value> {
        let fields = &self.fields;
        let size = fields.int(Key::Size).or(fields.int(Key::RealSize));
        let size = size.ok_or_else(|| self.damaged("a block's size is not a whole number"))?;
        let (address, requested) = (fields.int(Key::Address), fields.int(Key::RequestedSize));
        let active = !self.is(Key::State, "inactive");
        let mut block = Block {
            address: address.unwrap_or(0),
            size,
            requested: requested.unwrap_or(size),
            pending: self.is(Key::State, "active_pending_free") || self.is(Key::State, "active_awaiting_free"),
            stack: self.stack(Key::Frames)?,
            context: self.context(),
        };
        let history = self.fields.get(Key::History).and_then(|history| self.items(history).next());
        if let Some(occupant) = history.filter(|entry| entry.kind == Kind::Block) {
            let occupant = self.blocks[occupant.index()].block;
            block.requested = requested.unwrap_or(occupant.size);
            block.stack = occupant.stack;
        }
        push(&mut self.blocks, RawBlock { block, has_address: address.is_some(), active }, Kind::Block)
    }

    fn segment(&mut self) -> Result<Value> {
        let fields = &self.fields;
        let (Some(address), Some(size)) = (fields.int(Key::Address), fields.int(Key::TotalSize)) else {
            return Err(self.damaged("a segment lacks a whole-number `address` or `total_size`"));
        };
        let segment = Segment {
            address,
            size,
            stream: fields.int(Key::Stream).unwrap_or(0) as i64,
            pool: self.pool_at(Key::SegmentPoolId).unwrap_or_default(),
            small: fields.has(Key::SegmentType).then(|| self.is(Key::SegmentType, "small")),
            expandable: fields.flag(Key::IsExpandable),
            blocks: Vec::new(),
        };
        let blocks = fields.get(Key::Blocks).unwrap_or(Value::OTHER);
        let raw = RawSegment { device: fields.int(Key::Device).unwrap_or(0), segment, blocks };
        push(&mut self.segments, raw, Kind::Segment)
    }

    fn annotation(&mut self) -> Result<Value> {
        let edge = AnnotationEdge {
            name: self.fields.str(Key::Name),
            start: self.is(Key::Stage, "START"),
            device: self.fields.int(Key::Device).and_then(|device| device.try_into().ok()),
            time: self.time(),
        };
        push(&mut self.annotations, edge, Kind::Annotation)
    }

    fn is(&self, key: Key, text: &str) -> bool {
        self.recording.tables.str(self.fields.str(key)) == text
    }

    #[cold]
    pub fn damaged(&self, what: &str) -> ReadError {
        ReadError::damaged(self.offset, what)
    }
}

#[inline]
fn push<T>(table: &mut Vec<T>, item: T, kind: Kind) -> Result<Value> {
    let index = table.len() as u64;
    OBJECTS.check(index)?;
    table.push(item);
    Ok(Value::new(kind, index))
}
