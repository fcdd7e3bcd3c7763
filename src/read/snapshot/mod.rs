//! Builds a recording from the dicts and lists of a snapshot, whether a pickle or JSON supplies them.
//!
//! A decoder hands over each container as it closes. A dict is known by its keys and not by where it lies,
//! since a pickle gives the contents before the context.

mod assemble;
mod budget;
mod extract;
mod fields;
mod lists;
mod names;
mod records;
mod roots;
mod run;
mod saved;
mod settings;
mod traceback;
mod value;
mod words;

pub use records::EventFields;
pub use value::{Kind, Packed, Value};
pub use words::Key;

use super::error::{ReadError, Result};
use super::limits::OBJECTS;
use super::markers::holds_snapshot_keys;
use crate::model::{
    AnnotationEdge, Context, ContextId, Event, FrameId, IndexSet, Map, Pool, Set, StackId, StrId,
    Tables,
};
use fields::Fields;
use lists::{List, Run};
use records::{RawBlock, RawSegment};
use words::NOT_AVAILABLE;

/// A dict with one of these keys may be a snapshot's root or its settings. Its pairs are kept until the end.
const KEPT_DICT_KEYS: [Key; 8] = [
    Key::Segments,
    Key::DeviceTraces,
    Key::SavedVersion,
    Key::AllocConf,
    Key::MaxSplitSize,
    Key::ExpandableSegments,
    Key::Divisions,
    Key::FirstDivision,
];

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
    // The tables that a `Value` indexes.
    pools: IndexSet<Pool>,
    lists: Vec<List>,
    maps: Vec<Vec<Value>>,
    blocks: Vec<RawBlock>,
    segments: Vec<RawSegment>,
    annotations: Vec<AnnotationEdge>,
    /// The stack that each traceback's text has been parsed into.
    tracebacks: Map<StrId, StackId>,
    /// For each file of a frame, whether it is one of our recorder's.
    recorder_files: Map<StrId, bool>,
    recorder_frames: Set<FrameId>,
    /// Neighbouring events nearly always share a context.
    last_context: Context,
    last_context_id: ContextId,

    /// Room for the frames of one stack.
    scratch: Vec<FrameId>,
}

impl Builder {
    pub fn new(offset: u64) -> Self {
        Self {
            offset,
            fields: Fields::default(),
            recent_events: Vec::new(),
            first_global: None,
            foreign_call: None,
            holds_encoded_snapshot: false,
            start: offset,
            tables: words::new_tables(),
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
            last_context: Context::default(),
            last_context_id: ContextId::default(),
            recorder_files: Map::default(),
            recorder_frames: Set::default(),
            scratch: Vec::new(),
        }
    }

    #[inline]
    pub fn string(&mut self, bytes: &[u8]) -> Value {
        // Every event spells `N/A` anew.
        if bytes == NOT_AVAILABLE.as_bytes() {
            return Value::ABSENT_TEXT;
        }
        self.check_encoded(bytes);
        Value::new(Kind::Str, self.tables.add_str(bytes).0.into())
    }

    pub fn text(&self, value: Value) -> Option<&str> {
        match value.kind {
            Kind::Str => Some(self.tables.str(StrId(value.data as u32))),
            _ => None,
        }
    }

    #[inline]
    pub fn pool(&mut self, pool: Pool) -> Value {
        // Nearly every event names the default pool, which is the first.
        if !pool.is_private() {
            return Value::DEFAULT_POOL;
        }
        let (index, _) = self.pools.insert_full(pool);
        Value::new(Kind::Pool, index as u64)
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
        // A pickle starts with 0x80, which is 0xc2 0x80 once protocol 2 has stored its bytes as text.
        let may_be_dump = matches!(bytes, [0x80 | b'{' | b'[', ..] | [0xc2, 0x80, ..]);
        if may_be_dump && holds_snapshot_keys(bytes) {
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
        if !KEPT_DICT_KEYS.iter().any(|&key| self.fields.has(key)) {
            return Ok(Value::OTHER);
        }
        push(&mut self.maps, pairs.to_vec(), Kind::Map)
    }

    #[cold]
    pub fn damaged(&self, what: &str) -> ReadError {
        ReadError::damaged(self.offset, what)
    }
}

/// Adds `item` to the table that values of this `kind` index.
#[inline]
fn push<T>(table: &mut Vec<T>, item: T, kind: Kind) -> Result<Value> {
    let index = table.len() as u64;
    OBJECTS.check(index)?;
    table.push(item);
    Ok(Value::new(kind, index))
}
