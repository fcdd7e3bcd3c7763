//! Builds a recording from the dicts and lists of a snapshot, whether a pickle or JSON supplies them.
//!
//! A decoder hands over each container as it closes. A dict is known by its keys and not by where it lies,
//! since a pickle gives the contents before the context.

mod assemble;
mod extract;
mod lists;
mod roots;
mod settings;
mod traceback;
mod value;

pub use value::{Fields, Key, Kind, Packed, Value};

use super::error::{ReadError, Result};
use super::limits::OBJECTS;
use super::markers::holds_snapshot_keys;
use crate::model::{
    Action, AnnotationEdge, Block, Context, ContextId, Event, Frame, FrameId, IndexSet, Map, Pool,
    Role, Segment, StackId, StrId, Tables,
};
use lists::{List, Run};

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
    /// 0 unless the segment is expandable and the file says.
    page_size: u64,
}

pub struct Builder {
    /// Position in the input, for messages and for bounding what sharing can multiply.
    pub offset: u64,
    /// The dict that [`Self::close_fields`] reduces.
    pub fields: Fields,
    /// The events that have not been passed on yet.
    pub recent_events: Vec<Event>,
    /// The first class or function that a pickle names.
    pub first_global: Option<String>,
    /// The first function that a pickle calls, other than those that only build data.
    pub foreign_call: Option<String>,
    /// Some string or bytes hold a whole pickle or JSON document with a snapshot in it.
    pub holds_encoded_snapshot: bool,
    /// Where the value starts in the input.
    start: u64,
    tables: Tables,
    event_count: u64,
    /// Some event changes the allocator's state, which a stranger's dict with an `action` does not.
    has_real_event: bool,
    largest_size: u64,
    frees_share_stacks: bool,
    /// The runs of all lists together.
    run_count: usize,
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
    pub fn new(offset: u64) -> Self {
        let mut tables = Tables::default();
        let keys = Key::ALL.iter().map(|&(_, name)| name);
        for name in keys.chain(Action::ALL.map(|(_, name)| name)) {
            tables.add_str(name.as_bytes());
        }
        Self {
            offset,
            fields: Fields::default(),
            recent_events: Vec::new(),
            first_global: None,
            foreign_call: None,
            holds_encoded_snapshot: false,
            start: offset,
            not_available: tables.add_str(NOT_AVAILABLE),
            tables,
            event_count: 0,
            has_real_event: false,
            largest_size: 0,
            frees_share_stacks: false,
            run_count: 0,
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
        if bytes == NOT_AVAILABLE {
            return Value::new(Kind::Str, self.not_available.0.into());
        }
        self.check_encoded(bytes);
        Value::new(Kind::Str, self.tables.add_str(bytes).0.into())
    }

    pub fn text(&self, value: Value) -> Option<&str> {
        (value.kind == Kind::Str).then(|| self.tables.str(StrId(value.data as u32)))
    }

    #[inline]
    pub fn pool(&mut self, pool: Pool) -> Value {
        Value::new(
            Kind::Pool,
            if pool.is_private() {
                self.pools.insert_full(pool).0 as u64
            } else {
                0
            },
        )
    }

    /// Whether anything that only a snapshot holds has been seen.
    pub fn has_content(&self) -> bool {
        self.has_real_event || !self.segments.is_empty()
    }

    /// Whether the memory events of a profiler trace went by as ordinary dicts, as they do in a pickle.
    pub fn has_trace_events(&self) -> bool {
        self.tables.has_str("[memory]") && self.tables.has_str("Bytes")
    }

    /// Notes a string or bytes value that is itself a dump, as `pickle.dumps` or `json.dumps` gives.
    #[inline]
    pub fn check_encoded(&mut self, bytes: &[u8]) {
        if matches!(bytes, [0x80 | b'{' | b'[', ..] | [0xc2, 0x80, ..])
            && holds_snapshot_keys(bytes)
        {
            self.holds_encoded_snapshot = true;
        }
    }

    pub fn bytes_read(&self) -> u64 {
        self.offset - self.start
    }

    /// Events and blocks so far.
    pub fn records(&self) -> u64 {
        self.event_count + self.blocks.len() as u64
    }

    /// About how much memory the value takes so far, with the events that were passed on.
    pub fn held_bytes(&self) -> usize {
        self.event_count as usize * size_of::<Event>()
            + self.run_count * size_of::<Run>()
            + self.lists.len() * size_of::<List>()
            + self.maps.len() * size_of::<Vec<Value>>()
            + size_of_val(&self.blocks[..])
            + size_of_val(&self.segments[..])
            + size_of_val(&self.annotations[..])
            + self.tables.held_bytes()
    }

    /// Reduces a finished dict, given as alternating keys and values.
    pub fn close_dict(&mut self, pairs: &[Value]) -> Result<Value> {
        self.fields.load(pairs);
        if let Some(value) = self.close_fields()? {
            return Ok(value);
        }
        use Key::*;
        let kept = [
            Segments,
            DeviceTraces,
            SavedVersion,
            AllocConf,
            MaxSplitSize,
            ExpandableSegments,
            Divisions,
            FirstDivision,
        ];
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
            (address, Some(size)) if !action.changes_state() => (
                fields
                    .int(Key::DeviceFree)
                    .or(address)
                    .unwrap_or(Event::UNKNOWN_FREE),
                size,
            ),
            _ if action == Action::Other => (0, 0),
            _ => return Err(self.damaged("an event lacks a whole-number `addr` or `size`")),
        };
        let time = self.time();
        let stack = self.stack(Key::Frames)?;
        if action == Action::FreeRequested && stack != StackId::EMPTY {
            self.frees_share_stacks |= self.fields.frames_shared;
        }
        let event = Event::new(action, address, size, time, stack, self.context());
        let index = self.event_count;
        OBJECTS.check(index)?;
        self.event_count += 1;
        self.has_real_event |= action.changes_state();
        self.largest_size = self.largest_size.max(size);
        self.recent_events.push(event);
        Ok(Value::new(Kind::Event, index))
    }

    #[inline]
    fn time(&self) -> i64 {
        match self.fields.get(Key::TimeUs) {
            Some(Value {
                kind: Kind::Int,
                data,
                ..
            }) => (data as i64).saturating_mul(1000),
            Some(Value {
                kind: Kind::Float,
                data,
                ..
            }) => (f64::from_bits(data) as i64).saturating_mul(1000),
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
            input_shapes: fields.str(Key::SavedShapes),
            forward: StackId(
                fields
                    .of_kind(Key::ForwardFrames, Kind::Stack)
                    .or(fields.of_kind(Key::SavedModules, Kind::Stack))
                    .unwrap_or(0) as u32,
            ),
        };
        if context != self.last_context.0 {
            self.last_context = (context, self.tables.add_context(context));
        }
        self.last_context.1
    }

    #[inline]
    fn pool_at(&self, key: Key) -> Option<Pool> {
        self.fields
            .of_kind(key, Kind::Pool)
            .map(|index| self.pools[index as usize])
    }

    #[inline]
    fn frame(&mut self) -> Result<Value> {
        let fields = &self.fields;
        // An unknown line is -1, and some symbolizers give a byte offset.
        let line = fields
            .int(Key::Line)
            .and_then(|line| u32::try_from(line).ok())
            .unwrap_or(0);
        let mut frame = Frame::new(fields.str(Key::Name), fields.str(Key::Filename), line, None);
        if fields.has(Key::SavedRole) {
            frame.role = Role::ALL
                .iter()
                .find(|(_, name)| self.is(Key::SavedRole, name))
                .map(|&(role, _)| role);
        }
        if fields.has(Key::FxOriginalTrace) {
            frame.source = self.traceback(fields.str(Key::FxOriginalTrace))?;
        }
        let id = self.tables.add_frame(frame);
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
            pending: self.is(Key::State, "active_pending_free")
                || self.is(Key::State, "active_awaiting_free"),
            stack: self.stack(Key::Frames)?,
            context: self.context(),
        };
        let history = self
            .fields
            .get(Key::History)
            .and_then(|history| self.items(history).next());
        if let Some(occupant) = history.filter(|entry| entry.kind == Kind::Block) {
            let occupant = self.blocks[occupant.index()].block;
            block.requested = requested.unwrap_or(occupant.size);
            block.stack = occupant.stack;
        }
        push(
            &mut self.blocks,
            RawBlock {
                block,
                has_address: address.is_some(),
                active,
            },
            Kind::Block,
        )
    }

    fn segment(&mut self) -> Result<Value> {
        let fields = &self.fields;
        let (Some(address), Some(size)) = (fields.int(Key::Address), fields.int(Key::TotalSize))
        else {
            return Err(self.damaged("a segment lacks a whole-number `address` or `total_size`"));
        };
        let segment = Segment {
            address,
            size,
            stream: fields.int(Key::Stream).unwrap_or(0) as i64,
            pool: self.pool_at(Key::SegmentPoolId).unwrap_or_default(),
            small: fields
                .has(Key::SegmentType)
                .then(|| self.is(Key::SegmentType, "small")),
            expandable: fields.flag(Key::IsExpandable),
            blocks: Vec::new(),
        };
        let blocks = fields.get(Key::Blocks).unwrap_or(Value::OTHER);
        let page_size = fields.int(Key::PageSize).unwrap_or(0);
        let raw = RawSegment {
            device: fields.int(Key::Device).unwrap_or(0),
            segment,
            blocks,
            page_size,
        };
        push(&mut self.segments, raw, Kind::Segment)
    }

    fn annotation(&mut self) -> Result<Value> {
        let edge = AnnotationEdge {
            name: self.fields.str(Key::Name),
            start: self.is(Key::Stage, "START"),
            device: self
                .fields
                .int(Key::Device)
                .and_then(|device| device.try_into().ok()),
            time: self.time(),
        };
        push(&mut self.annotations, edge, Kind::Annotation)
    }

    fn is(&self, key: Key, text: &str) -> bool {
        self.tables.str(self.fields.str(key)) == text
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
