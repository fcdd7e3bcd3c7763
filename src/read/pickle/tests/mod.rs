//! Holds the fast path against the general decoder, on seeded snapshots.

mod writer;

use std::rc::Rc;

use super::machine::{Machine, Step};
use super::ops::{APPENDS, Cursor, SETITEMS};
use super::records::FastPath;
use crate::model::{ContextId, EventList, Map, Recording, StackId, Tables};
use crate::read::snapshot::Builder;
use writer::{Data, Dialect, Object, write};

const DIALECTS: [Dialect; 3] = [Dialect::Python4, Dialect::Python2, Dialect::TorchCpp];
const SHARINGS: [Sharing; 3] = [Sharing::Nothing, Sharing::Frames, Sharing::Lists];
/// More than one batch of Python's, and enough for memo indices of both widths.
const EVENTS: usize = 1200;
const BLOCKS: usize = 20;
/// Few enough that every stack comes many times.
const STACKS: u64 = 24;

#[test]
fn the_fast_path_gives_what_the_general_decoder_does() {
    for (name, pickle) in pickles() {
        let general = decode(&pickle, || 0);
        let fast = decode(&pickle, || usize::MAX);
        assert_same(&fast, &general, &name);
        assert_eq!(general.fast_bytes, 0, "{name}");
        assert!(
            fast.fast_bytes > pickle.len() / 2,
            "{name}: the fast path was hardly used"
        );
        if name.starts_with("Python4") {
            assert!(
                fast.fitted > EVENTS / 4,
                "{name}: templates were hardly used"
            );
        }
    }
}

#[test]
fn a_window_may_end_anywhere_in_a_record() {
    for (name, pickle) in pickles() {
        let general = decode(&pickle, || 0);
        for longest in [100, 1000] {
            let mut random = Random(longest);
            let cut = decode(&pickle, || random.below(longest) as usize);
            assert_same(&cut, &general, &name);
            assert!(cut.fast_bytes > 0, "{name}: the fast path was not used");
        }
    }
}

/// A snapshot for each writer and each kind of sharing, with its name.
fn pickles() -> Vec<(String, Vec<u8>)> {
    let mut pickles = Vec::new();
    for dialect in DIALECTS {
        for sharing in SHARINGS {
            let snapshot = Program::new(pickles.len() as u64, sharing).snapshot();
            pickles.push((
                format!("{dialect:?}, sharing {sharing:?}"),
                write(&snapshot, dialect),
            ));
        }
    }
    pickles
}

struct Decoded {
    /// A line for each event and each block.
    records: Vec<String>,
    frees_share_stacks: bool,
    memo_len: usize,
    fast_bytes: usize,
    /// The events that a template decoded.
    fitted: usize,
}

#[track_caller]
fn assert_same(found: &Decoded, expected: &Decoded, name: &str) {
    assert_eq!(expected.records.len(), EVENTS + BLOCKS, "{name}");
    assert_eq!(found.records.len(), expected.records.len(), "{name}");
    for (found, expected) in found.records.iter().zip(&expected.records) {
        assert_eq!(found, expected, "{name}");
    }
    assert_eq!(
        found.frees_share_stacks, expected.frees_share_stacks,
        "{name}"
    );
    assert_eq!(found.memo_len, expected.memo_len, "{name}");
}

/// Before each opcode, offers the fast path as many bytes as `window_len` gives.
fn decode(pickle: &[u8], mut window_len: impl FnMut() -> usize) -> Decoded {
    let mut machine = Machine::default();
    let mut fast_path = FastPath::new();
    let mut builder = Builder::new(0);
    let mut rest = pickle;
    let mut fast_bytes = 0;
    loop {
        builder.offset = (pickle.len() - rest.len()) as u64;
        let window = &rest[..window_len().min(rest.len())];
        let used = fast_path
            .decode(window, &mut machine.memo, &mut builder, &mut machine.stack)
            .unwrap();
        fast_bytes += used;

        let mut cursor = Cursor::new(&rest[used..]);
        match machine.step(&mut cursor, &mut builder).unwrap() {
            Step::Done => rest = cursor.rest(),
            Step::Needs(_) => panic!("the pickle is whole"),
            Step::Stop => break,
        }
    }
    let root = machine.result(&mut builder).unwrap();
    let mut events = EventList::default();
    events.extend(builder.recent_events.drain(..));
    let mut recording = Recording::default();
    builder.finish(&[root], events, |found| recording = found.unwrap());
    Decoded {
        records: describe(&recording),
        frees_share_stacks: recording.frees_share_stacks,
        memo_len: machine.memo.len(),
        fast_bytes,
        fitted: fast_path.fitted,
    }
}

fn describe(recording: &Recording) -> Vec<String> {
    let tables = &recording.tables;
    let mut lines = Vec::new();
    for device in &recording.devices {
        for event in recording.events_of(device).iter() {
            let origin = describe_origin(tables, event.stack, event.context());
            let action = event.action();
            lines.push(format!(
                "{action:?} {} {} {} {origin}",
                event.address, event.size, event.time
            ));
        }
        for block in device.blocks() {
            let origin = describe_origin(tables, block.stack, block.context);
            lines.push(format!(
                "block {} {} {} {origin}",
                block.address, block.size, block.requested
            ));
        }
    }
    lines
}

fn describe_origin(tables: &Tables, stack: StackId, context: ContextId) -> String {
    let context = tables.context(context);
    let metadata = tables.str(context.user_metadata);
    let mut text = format!("{} {:?} {metadata}", context.stream, context.pool);
    for &frame in tables.stack(stack) {
        let frame = tables.frame(frame);
        text += &format!(
            " {}:{}:{}",
            tables.str(frame.file),
            frame.line,
            tables.str(frame.name)
        );
    }
    text
}

/// SplitMix64, so that a seed gives the same snapshot everywhere.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % bound
    }
}

/// The largest objects that equal stacks have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sharing {
    Nothing,
    Frames,
    Lists,
}

/// Makes the objects of a snapshot.
struct Program {
    random: Random,
    sharing: Sharing,
    strings: Map<String, Object>,
    frames: Map<u64, Object>,
    lists: Map<u64, Object>,
    metadata: Vec<Object>,
}

impl Program {
    fn new(seed: u64, sharing: Sharing) -> Self {
        Self {
            random: Random(seed),
            sharing,
            strings: Map::default(),
            frames: Map::default(),
            lists: Map::default(),
            metadata: Vec::new(),
        }
    }

    fn snapshot(mut self) -> Object {
        let blocks = (0..BLOCKS).map(|index| self.block(index as i64)).collect();
        let segment = self.dict(vec![
            ("address", int(0)),
            ("total_size", int(2 << 20)),
            ("blocks", list(blocks)),
        ]);
        let trace = (0..EVENTS).map(|index| self.event(index as i64)).collect();
        let root = self.dict(vec![
            ("segments", list(vec![segment])),
            ("device_traces", list(vec![list(trace)])),
        ]);
        // Our own references must not make an object look shared.
        drop(self);
        root
    }

    fn block(&mut self, index: i64) -> Object {
        let fields = vec![
            ("address", int(index * 512)),
            ("size", int(512)),
            ("requested_size", int(index)),
            ("state", self.string("active_allocated")),
            ("frames", self.stack()),
        ];
        self.dict(fields)
    }

    fn event(&mut self, index: i64) -> Object {
        let action = ["alloc", "free_requested", "free_completed"][self.random.below(3) as usize];
        let address = self.number(48);
        // PyTorch's C++ writer gives an address above 2^63 as a negative number.
        let address = if index % 7 == 0 { -address } else { address };
        // Most pools have an id that the fast path takes.
        // Some stretches change their stream and pool all the time, and some seldom.
        let turn = if index % 400 < 100 {
            index
        } else {
            index / 100
        };
        let pool = if index % 50 == 0 { 300 } else { turn % 3 };
        let mut fields = vec![
            ("action", self.string(action)),
            ("addr", int(address)),
            ("size", int(self.number(34))),
            ("stream", int(turn % 2)),
            ("time_us", int(1_700_000_000_000_000 + index)),
            ("user_metadata", self.metadata(index)),
            ("pool_id", Rc::new(Data::Pair(0, pool))),
            ("frames", self.stack()),
        ];
        // With another key last, the guess at the end of the frames is wrong.
        if index % 11 == 0 {
            fields.rotate_right(1);
        }
        self.dict(fields)
    }

    /// In the second half it refers to an earlier event's, and mostly to one of the same text.
    fn metadata(&mut self, index: i64) -> Object {
        if let Some(earlier) = self
            .metadata
            .get((index as usize).wrapping_sub(EVENTS / 2 + 30))
        {
            return earlier.clone();
        }
        let text = Rc::new(Data::Str(format!("step {}", index / 100)));
        self.metadata.push(text.clone());
        text
    }

    /// Of any width up to `bits`, so that every integer opcode occurs.
    fn number(&mut self, bits: u64) -> i64 {
        let width = self.random.below(bits) + 1;
        self.random.below(1 << width) as i64
    }

    /// Stack `n` has `n % 8` frames from frame `n` on, so some are empty and neighbours have frames in common.
    fn stack(&mut self) -> Object {
        let number = self.random.below(STACKS);
        if let Some(shared) = self.lists.get(&number) {
            return shared.clone();
        }
        let frames = list(
            (number..number + number % 8)
                .map(|frame| self.frame(frame))
                .collect(),
        );
        if self.sharing == Sharing::Lists {
            self.lists.insert(number, frames.clone());
        }
        frames
    }

    fn frame(&mut self, number: u64) -> Object {
        if let Some(shared) = self.frames.get(&number) {
            return shared.clone();
        }
        // The bytes of this line number look like the end of a list.
        let line = if number % 10 == 3 {
            u16::from_le_bytes([APPENDS, SETITEMS]).into()
        } else {
            number as i64
        };
        let fields = vec![
            ("name", self.string(&format!("function_{number}"))),
            ("filename", self.string(&format!("file_{}.py", number % 3))),
            ("line", int(line)),
        ];
        let frame = self.dict(fields);
        if self.sharing != Sharing::Nothing {
            self.frames.insert(number, frame.clone());
        }
        frame
    }

    fn string(&mut self, text: &str) -> Object {
        let shared = self.strings.entry(text.to_owned());
        shared
            .or_insert_with(|| Rc::new(Data::Str(text.to_owned())))
            .clone()
    }

    fn dict(&mut self, fields: Vec<(&str, Object)>) -> Object {
        let pairs = fields
            .into_iter()
            .map(|(key, value)| (self.string(key), value));
        Rc::new(Data::Dict(pairs.collect()))
    }
}

fn int(int: i64) -> Object {
    Rc::new(Data::Int(int))
}

fn list(items: Vec<Object>) -> Object {
    Rc::new(Data::List(items))
}
