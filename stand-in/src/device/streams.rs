//! Streams and events: which are busy, and which are being captured into a graph.
//!
//! Kernels take no time, except the one behind `torch.cuda._sleep`. It keeps its stream busy
//! until its time is up or the host waits for it, and the wait itself takes no time. An event
//! inherits its stream's state, and passes it on to a stream that waits for the event:
//!
//! ```text
//! sleep(a); record(e, a); wait(b, e)     a, e and b are busy
//! synchronize(e)                         none is
//! ```

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::ffi::{Handle, new_handle};

#[derive(Clone, Copy, Default)]
struct Work {
    busy_until: Option<Instant>,
    /// The graph that is being captured.
    capture: Option<Handle>,
}

pub struct Streams {
    /// By stream or event, whose handles never coincide. One that is absent is idle.
    work: BTreeMap<Handle, Work>,
    priorities: BTreeMap<Handle, i32>,
}

impl Streams {
    pub const fn new() -> Streams {
        Streams {
            work: BTreeMap::new(),
            priorities: BTreeMap::new(),
        }
    }

    fn work_of(&self, handle: Handle) -> Work {
        self.work.get(&handle).copied().unwrap_or_default()
    }

    pub fn create(&mut self, priority: i32) -> Handle {
        let stream = new_handle();
        self.priorities.insert(stream, priority);
        stream
    }

    pub fn priority(&self, stream: Handle) -> i32 {
        self.priorities.get(&stream).copied().unwrap_or(0)
    }

    pub fn destroy(&mut self, handle: Handle) {
        self.work.remove(&handle);
        self.priorities.remove(&handle);
    }

    pub fn sleep(&mut self, stream: Handle, duration: Duration) {
        let work = self.work.entry(stream).or_default();
        if work.capture.is_none() {
            let now = Instant::now();
            let start = work.busy_until.unwrap_or(now).max(now);
            work.busy_until = start.checked_add(duration);
        }
    }

    pub fn is_busy(&self, handle: Handle) -> bool {
        let end = self.work_of(handle).busy_until;
        end.is_some_and(|end| Instant::now() < end)
    }

    pub fn record(&mut self, event: Handle, stream: Handle) {
        self.work.insert(event, self.work_of(stream));
    }

    pub fn wait(&mut self, stream: Handle, event: Handle) {
        let awaited = self.work_of(event);
        let work = self.work.entry(stream).or_default();
        work.busy_until = work.busy_until.max(awaited.busy_until);
        work.capture = work.capture.or(awaited.capture);
    }

    /// Finishes the work of a stream or event, and all that would have ended before it.
    pub fn synchronize(&mut self, handle: Handle) {
        let Some(end) = self.work_of(handle).busy_until else {
            return;
        };
        for work in self.work.values_mut() {
            if work.busy_until <= Some(end) {
                work.busy_until = None;
            }
        }
    }

    pub fn synchronize_all(&mut self) {
        self.work.retain(|_, work| work.capture.is_some());
    }

    pub fn capture(&self, stream: Handle) -> Option<Handle> {
        self.work_of(stream).capture
    }

    pub fn begin_capture(&mut self, stream: Handle) {
        self.work.entry(stream).or_default().capture = Some(new_handle());
    }

    /// Ends the capture on every stream that joined it, and returns its graph.
    pub fn end_capture(&mut self, stream: Handle) -> Option<Handle> {
        let graph = self.capture(stream)?;
        for work in self.work.values_mut() {
            if work.capture == Some(graph) {
                work.capture = None;
            }
        }
        Some(graph)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn waiting_for_an_event_finishes_only_the_work_before_it() {
        let mut streams = Streams::new();
        let (first, second, event) = (streams.create(0), streams.create(0), new_handle());
        streams.sleep(first, HOUR);
        streams.record(event, first);
        streams.wait(second, event);
        streams.sleep(first, HOUR);
        assert!(streams.is_busy(event) && streams.is_busy(second));
        streams.synchronize(event);
        assert!(!streams.is_busy(event) && !streams.is_busy(second));
        assert!(streams.is_busy(first));
    }

    #[test]
    fn a_sleep_ends_by_itself() {
        let mut streams = Streams::new();
        streams.sleep(0, Duration::from_millis(1));
        std::thread::sleep(Duration::from_millis(2));
        assert!(!streams.is_busy(0));
    }

    #[test]
    fn a_capture_spreads_through_events_and_ends_everywhere() {
        let mut streams = Streams::new();
        let (first, second, event) = (streams.create(0), streams.create(0), new_handle());
        streams.begin_capture(first);
        streams.record(event, first);
        streams.wait(second, event);
        let joined = streams.capture(second).unwrap();
        assert_eq!(streams.end_capture(first), Some(joined));
        assert_eq!(streams.capture(second), None);
    }
}
