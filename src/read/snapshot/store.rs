//! Collects a snapshot's events. Touching fresh memory costs as much as decoding does, so once a trace is long,
//! a second thread does the appending and the decoder only ever writes to a few warm batches.

use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::JoinHandle;

use crate::model::Event;

/// Events to a batch: 512 KiB, so that waking the thread costs little beside copying them.
const BATCH: usize = 16 << 10;
const RECENT: usize = 512;

struct Appender {
    full: SyncSender<Vec<Event>>,
    spent: Receiver<Vec<Event>>,
    thread: JoinHandle<Vec<Event>>,
}

/// Called on the second thread with all the events so far, of whichever devices, each time that they grow.
pub type Follower = Box<dyn FnMut(&[Event]) + Send>;

pub struct EventStore {
    /// A batch has been in the other core's cache, and writing to it one event at a time would stall on every
    /// line. So events gather here, and are copied in bulk.
    recent: Vec<Event>,
    /// All earlier events, until the thread starts.
    batch: Vec<Event>,
    /// The batch is handed over on reaching this length.
    limit: usize,
    handed_over: usize,
    follower: Option<Follower>,
    appender: Option<Appender>,
}

impl EventStore {
    /// With no follower, no thread is used.
    pub fn new(follower: Option<Follower>) -> Self {
        let limit = if follower.is_some() { 2 * BATCH } else { usize::MAX };
        Self { recent: Vec::new(), batch: Vec::new(), limit, handed_over: 0, follower, appender: None }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.handed_over + self.batch.len() + self.recent.len()
    }

    #[inline]
    pub fn push(&mut self, event: Event) {
        self.recent.push(event);
        if self.recent.len() == RECENT {
            self.flush();
        }
    }

    #[cold]
    fn flush(&mut self) {
        self.batch.append(&mut self.recent);
        if self.batch.len() < self.limit {
            return;
        }
        self.handed_over += self.batch.len();
        self.limit = BATCH;
        let spare = self.appender.as_ref().and_then(|appender| appender.spent.try_recv().ok());
        let batch = std::mem::replace(&mut self.batch, spare.unwrap_or_else(|| Vec::with_capacity(BATCH)));
        match &self.appender {
            Some(appender) => appender.full.send(batch).expect("the thread runs until its channel closes"),
            None => self.appender = self.follower.take().map(|follower| Appender::start(batch, follower)),
        }
    }

    /// Leaves the store empty.
    pub fn take(&mut self) -> Vec<Event> {
        self.batch.append(&mut self.recent);
        let Self { batch, appender, .. } = std::mem::replace(self, Self::new(None));
        let Some(Appender { full, thread, .. }) = appender else { return batch };
        drop(full);
        let mut events = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        events.extend(batch);
        events
    }
}

impl Appender {
    fn start(mut events: Vec<Event>, mut follower: Follower) -> Self {
        let (full, batches) = sync_channel::<Vec<Event>>(3);
        let (give_back, spent) = channel();
        let thread = std::thread::spawn(move || {
            for mut batch in batches {
                events.append(&mut batch);
                // The decoder may have finished, and want no more.
                let _ = give_back.send(batch);
                follower(&events);
            }
            events
        });
        Self { full, spent, thread }
    }
}
