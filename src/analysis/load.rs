//! From the bytes of one file to an analysis of each recording in it.
//!
//! A long stream goes through three stages at once, each on its own thread. A short one goes through the same
//! stages on the caller's.
//!
//! ```text
//! read and decompress  --chunks-->  decode  --batches of events, then a draft-->  store, pair and replay
//! ```

use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use super::{Analysis, threads};
use crate::model::{Device, Event, EventList, Log, Recording, TensorIndex};
use crate::read::{self, Draft, Input, Likeness, ReadError, Sink, Source, Stream, Unread, Visitor};
use crate::replay::{History, Pairer};

/// Threads only pay for themselves on a stream of this many bytes.
const LONG_STREAM_BYTES: u64 = 4 << 20;
/// Events to a batch: 256 KiB, so that waking the next thread costs little beside copying them.
const BATCH_EVENTS: usize = 8 << 10;
const BATCHES_AHEAD: usize = 3;

/// One thing that a file holds.
pub struct Piece {
    /// Its path inside the archive; empty if the file is none.
    pub member: String,
    /// Counts the recordings of one member, from 0.
    pub ordinal: usize,
    pub content: Content,
}

pub enum Content {
    /// Still without a name.
    Recording(Analysis),
    TensorIndex(Result<TensorIndex, ReadError>),
    /// It may follow an `Unread` of the same file, which was tried as JSON first.
    Log(Log),
    Unread(Unread),
}

pub struct Loader<'a> {
    /// Without threads, everything happens on the calling one.
    pub use_threads: bool,
    /// Whether a file of text is searched for error messages.
    pub reads_logs: bool,
    /// Which members of an archive to look at.
    pub wanted: &'a dyn Fn(&str) -> bool,
    /// Gets each piece as soon as it is ready, so that only one need be in memory.
    pub deliver: &'a mut (dyn FnMut(Piece) + Send),
}

impl Loader<'_> {
    pub fn load(mut self, source: Source) {
        read::unwrap(source, &mut self);
    }
}

impl Visitor for Loader<'_> {
    fn wants(&self, member: &str) -> bool {
        (self.wanted)(member)
    }

    fn wants_log(&self) -> bool {
        self.reads_logs
    }

    fn log(&mut self, log: Log) {
        (self.deliver)(Piece {
            member: String::new(),
            ordinal: 0,
            content: Content::Log(log),
        });
    }

    fn stream(&mut self, member: &str, stream: Stream) {
        let use_threads =
            self.use_threads && stream.size.is_none_or(|size| size >= LONG_STREAM_BYTES);
        let mut collector = Collector {
            member,
            ordinal: 0,
            events: EventList::default(),
            pairer: Pairer::default(),
            use_threads,
            deliver: self.deliver,
        };
        let outcome = if use_threads {
            run_on_threads(stream, &mut collector)
        } else {
            read::decode(
                &mut Input::direct(stream.bytes),
                stream.encoding,
                stream.meter,
                &mut collector,
            )
        };
        if let Err(unread) = outcome {
            collector.deliver(Content::Unread(unread));
        }
    }

    fn tensor_index(&mut self, member: &str, index: Result<TensorIndex, ReadError>) {
        (self.deliver)(Piece {
            member: member.into(),
            ordinal: 0,
            content: Content::TensorIndex(index),
        });
    }

    fn unread(&mut self, member: &str, unread: Unread) {
        (self.deliver)(Piece {
            member: member.into(),
            ordinal: 0,
            content: Content::Unread(unread),
        });
    }
}

fn run_on_threads(stream: Stream, collector: &mut Collector) -> Result<(), Unread> {
    let Stream {
        encoding,
        bytes,
        meter,
        ..
    } = stream;
    let (chunk_sender, chunks) = read::read_ahead();
    let (message_sender, messages) = sync_channel(BATCHES_AHEAD);
    let (give_back, spent) = channel();
    std::thread::scope(|scope| {
        scope.spawn(move || collector.receive_all(messages, give_back));
        let decoder = scope.spawn(move || {
            let mut handoff = Handoff {
                batch: Vec::new(),
                messages: message_sender,
                spent,
            };
            read::decode(
                &mut Input::from_thread(chunks),
                encoding,
                meter,
                &mut handoff,
            )
        });
        chunk_sender.send_all(bytes);
        threads::join(decoder)
    })
}

/// The calls of [`Sink`], on their way to the collector's thread.
enum Message {
    Events(Vec<Event>),
    EndOfValue(Option<Draft>),
}

/// Touching fresh memory costs as much as decoding does. So the decoder fills only a few batches that go round,
/// and the collector's thread copies them to their place.
struct Handoff {
    batch: Vec<Event>,
    messages: SyncSender<Message>,
    spent: Receiver<Vec<Event>>,
}

impl Handoff {
    fn send_batch(&mut self) {
        let batch = std::mem::replace(&mut self.batch, self.spent.try_recv().unwrap_or_default());
        self.send(Message::Events(batch));
    }

    fn send(&self, message: Message) {
        self.messages
            .send(message)
            .expect("the collector runs until its channel closes");
    }
}

impl Sink for Handoff {
    fn add_events(&mut self, events: &mut Vec<Event>) {
        self.batch.append(events);
        if self.batch.len() >= BATCH_EVENTS {
            self.send_batch();
        }
    }

    fn end_value(&mut self, draft: Option<Draft>) {
        if !self.batch.is_empty() {
            self.send_batch();
        }
        self.send(Message::EndOfValue(draft));
    }
}

/// The last stage: stores the events of a value, and replays its recordings once it has ended.
struct Collector<'a> {
    member: &'a str,
    ordinal: usize,
    events: EventList,
    /// Most values hold one trace, so pairing starts on that assumption while the rest is decoded.
    pairer: Pairer,
    use_threads: bool,
    deliver: &'a mut (dyn FnMut(Piece) + Send),
}

impl Collector<'_> {
    fn receive_all(&mut self, messages: Receiver<Message>, give_back: Sender<Vec<Event>>) {
        for message in messages {
            match message {
                Message::Events(mut batch) => {
                    self.pairer.follow(&batch);
                    self.add_events(&mut batch);
                    // The decoder may have finished, and want no more.
                    let _ = give_back.send(batch);
                }
                Message::EndOfValue(draft) => self.end_value(draft),
            }
        }
    }

    fn deliver(&mut self, content: Content) {
        (self.deliver)(Piece {
            member: self.member.into(),
            ordinal: self.ordinal,
            content,
        });
        self.ordinal += 1;
    }
}

impl Sink for Collector<'_> {
    fn add_events(&mut self, events: &mut Vec<Event>) {
        self.events.extend(events.drain(..));
    }

    fn end_value(&mut self, draft: Option<Draft>) {
        let (events, mut pairer) = (
            std::mem::take(&mut self.events),
            std::mem::take(&mut self.pairer),
        );
        let Some(draft) = draft else { return };
        if draft.count() > 1 {
            pairer = Pairer::default();
        }
        draft.finish(events, |recording| {
            let content = match recording {
                Ok(recording) => {
                    let histories =
                        replay(&recording, std::mem::take(&mut pairer), self.use_threads);
                    Content::Recording(Analysis::new(recording, histories))
                }
                Err(error @ ReadError::NoMemoryEvents) => {
                    Content::Unread(Unread::new(Likeness::Possible, error))
                }
                Err(error) => Content::Unread(Unread::new(Likeness::Recording, error)),
            };
            self.deliver(content);
        });
    }
}

/// `pairer` has followed the start of the recording's events, which helps only if they are all one device's.
fn replay(recording: &Recording, pairer: Pairer, use_threads: bool) -> Vec<History> {
    let has_every_event = |device: &Device| device.events.len() == recording.events.len();
    let mut pairer = Some(pairer).filter(|_| recording.devices.iter().any(has_every_event));
    let is_parallel = use_threads && pairer.is_none();
    if !is_parallel {
        let replay_one = |device| {
            let pairer = pairer.take_if(|_| has_every_event(device));
            History::new(recording, device, pairer.unwrap_or_default())
        };
        return recording.devices.iter().map(replay_one).collect();
    }
    let replay_all = |devices: &[Device]| -> Vec<History> {
        devices
            .iter()
            .map(|device| History::new(recording, device, Pairer::default()))
            .collect()
    };
    let (first, second) = recording.devices.split_at(recording.devices.len() / 2);
    let (mut histories, later) = threads::both(
        recording.events.len(),
        || replay_all(first),
        || replay_all(second),
    );
    histories.extend(later);
    histories
}
