//! Keeps what matters of each entry of `traceEvents`.

use memchr::memmem;
use serde_json::value::RawValue;

use super::entry::{Entry, Raw, int, nanoseconds};
use super::{MemoryEvent, NONE, Span, SpanKind, Trace};
use crate::model::{
    AnnotationEdge, DeviceId, Frame, FrameId, Role, StackId, StrId, Totals, annotation_kind,
};
use crate::read::error::{ReadError, Result};
use crate::read::json::{Json, first};
use crate::read::limits::{DEVICES, OBJECTS};

const EVALUATE: &str = "autograd::engine::evaluate_function: ";
/// How far past an invalid event to look for the next one.
const RESYNC_BYTES: usize = 64 << 10;

impl Trace {
    pub fn read_events(&mut self, json: &mut Json) -> Result<()> {
        json.items(*b"[]", |json| {
            match json.parse(|window| {
                first::<Entry>(window).map(|(entry, used)| (self.add(&entry), used))
            }) {
                Ok(added) => added,
                Err(error @ ReadError::InvalidJson { .. }) => self.skip_invalid(json).ok_or(error),
                Err(error) => Err(error),
            }
        })
    }

    /// Kineto pastes names and metadata into its output unescaped. Such a span is passed over, up to the
    /// comma before the next event.
    fn skip_invalid(&mut self, json: &mut Json) -> Option<()> {
        let window = json.ahead(RESYNC_BYTES).ok()?;
        let next = memmem::find_iter(window, b"\"ph\"").find_map(|at| {
            let before = window[..at].trim_ascii_end().strip_suffix(b"{")?;
            before.trim_ascii_end().strip_suffix(b",").map(<[u8]>::len)
        })?;
        let holds = |name: &[u8]| memmem::find(&window[..next], name).is_some();
        (!holds(b"[memory]") && !holds(b"[OutOfMemory]")).then_some(())?;
        json.skip(next);
        self.skipped += 1;
        Some(())
    }

    #[inline]
    fn add(&mut self, entry: &Entry) -> Result<()> {
        let kind = match (&*entry.ph.0, &*entry.cat.0, &*entry.name.0) {
            (b"X", b"python_function", _) => SpanKind::Python,
            (b"X", b"user_annotation", _) => SpanKind::Annotation,
            (b"X", b"cpu_op" | b"Operator", name) if name.starts_with(EVALUATE.as_bytes()) => {
                SpanKind::Backward
            }
            (b"X", b"cpu_op" | b"Operator", _) => SpanKind::Operator,
            (b"i" | b"I", _, b"[memory]" | b"[OutOfMemory]") => return self.add_memory(entry),
            (b"s" | b"f", b"fwdbwd" | b"forward_backward", _) => {
                self.add_flow(entry);
                return Ok(());
            }
            (b"X", b"kernel" | b"Kernel" | b"gpu_memcpy" | b"gpu_memset", _) => {
                self.ran_on_gpu = true;
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.add_span(entry, kind)
    }

    fn add_span(&mut self, entry: &Entry, kind: SpanKind) -> Result<()> {
        let (Some(start), Some(duration @ 0..)) = (nanoseconds(entry.ts), nanoseconds(entry.dur))
        else {
            return Ok(());
        };
        // With whole microseconds, a call of no duration cannot be placed among its neighbours.
        if duration == 0 && kind == SpanKind::Python {
            return Ok(());
        }
        let end = start.saturating_add(duration);
        let mut name = &*entry.name.0;
        if name.starts_with(b"<built-in") {
            name = &name[..memmem::rfind(name, b" at 0x").unwrap_or(name.len())];
        }
        let name = self.recording.tables.add_str(name);
        if kind == SpanKind::Annotation {
            let edges = [(true, start), (false, end)];
            self.recording
                .annotations
                .extend(edges.map(|(start, time)| AnnotationEdge {
                    name,
                    start,
                    device: None,
                    time,
                }));
        }
        let line = entry.called_from.0.rsplit(|&byte| byte == b':').next();
        let span = Span {
            start,
            end,
            frame: self.frame(name, kind),
            called_from: line
                .and_then(|line| str::from_utf8(line).ok()?.parse().ok())
                .unwrap_or(0),
            sequence: int(entry.sequence)
                .filter(|&number| number >= 0)
                .map_or(NONE, |number| number as u32),
            input_shapes: self.shapes(entry.input_shapes),
            parent: NONE,
            kind,
        };
        let thread = self.thread(entry);
        let thread = &mut self.threads[thread as usize];
        let spans = if kind == SpanKind::Annotation {
            &mut thread.annotations
        } else {
            &mut thread.spans
        };
        spans.push(span);
        OBJECTS.check(spans.len() as u64)
    }

    fn add_flow(&mut self, entry: &Entry) {
        let (Some(id), Some(time)) = (int(entry.id), nanoseconds(entry.ts)) else {
            return;
        };
        let place = (self.thread(entry), time);
        if *entry.ph.0 == *b"s" {
            self.flow_starts.insert(id, place);
        } else {
            self.flow_ends.insert(place, id);
        }
    }

    fn add_memory(&mut self, entry: &Entry) -> Result<()> {
        let out_of_memory = *entry.name.0 != *b"[memory]";
        let address = int(entry.address).or(out_of_memory.then_some(0));
        let (Some(time), Some(bytes), Some(address)) =
            (nanoseconds(entry.ts), int(entry.bytes), address)
        else {
            return Err(ReadError::Incomplete);
        };
        let device = self
            .devices
            .insert_full(device(int(entry.device_type), int(entry.device_id)))
            .0 as u32;
        let total = |raw| int(raw).and_then(|total| u64::try_from(total).ok());
        let event = MemoryEvent {
            time,
            order: int(entry.index).unwrap_or(0),
            thread: self.thread(entry),
            device,
            address: address as u64,
            bytes,
            totals: total(entry.allocated).map(|allocated| Totals {
                allocated,
                reserved: total(entry.reserved).unwrap_or(0),
            }),
            out_of_memory,
            stack: StackId::EMPTY,
            forward: StackId::EMPTY,
            input_shapes: StrId::EMPTY,
        };
        self.memory.push(event);
        DEVICES.check(device.into())?;
        OBJECTS.check(self.memory.len() as u64)
    }

    fn thread(&mut self, entry: &Entry) -> u32 {
        self.scratch.clear();
        for id in [entry.pid, entry.tid] {
            self.scratch
                .extend_from_slice(id.map_or("", RawValue::get).as_bytes());
            self.scratch.push(b' ');
        }
        let known = self.threads.get_index_of(&self.scratch);
        known.unwrap_or_else(|| {
            self.threads
                .insert_full(self.scratch.clone(), Default::default())
                .0
        }) as u32
    }

    /// `[[512,128],[128]]`, whatever the file's spacing.
    fn shapes(&mut self, raw: Raw) -> StrId {
        self.scratch.clear();
        self.scratch.extend(
            raw.map_or("", RawValue::get)
                .bytes()
                .filter(|byte| !byte.is_ascii_whitespace()),
        );
        if self.scratch.iter().any(u8::is_ascii_digit) {
            self.recording.tables.add_str(&self.scratch)
        } else {
            StrId::EMPTY
        }
    }

    fn frame(&mut self, name: StrId, kind: SpanKind) -> FrameId {
        let tables = &mut self.recording.tables;
        *self.frames.entry((name, kind)).or_insert_with(|| {
            let text = tables.str(name).to_owned();
            let (name, file, line, role) = match kind {
                SpanKind::Python => python_frame(&text),
                SpanKind::Annotation => (annotation_kind(&text), "", 0, Some(Role::Annotation)),
                _ => (
                    text.trim_start_matches(EVALUATE)
                        .trim_start_matches("torch::autograd::"),
                    "",
                    0,
                    Some(Role::Operator),
                ),
            };
            let frame = Frame::new(
                tables.add_str(name.as_bytes()),
                tables.add_str(file.as_bytes()),
                line,
                role,
            );
            tables.add_frame(frame)
        })
    }
}

/// Splits `model.py(44): forward`, or knows `nn.Module: Linear_0` and built-in functions.
fn python_frame(text: &str) -> (&str, &str, u32, Option<Role>) {
    let function = text.rsplit_once("): ").and_then(|(place, name)| {
        let (file, line) = place.rsplit_once('(')?;
        Some((name, file, line.parse().unwrap_or(0), None))
    });
    match text.strip_prefix("nn.Module: ") {
        Some(instance) => (instance, "", 0, Some(Role::Module)),
        None => function.unwrap_or((text.trim_matches(['<', '>']), "", 0, Some(Role::Native))),
    }
}

/// By the codes of `c10::DeviceType`.
fn device(kind: Option<i64>, index: Option<i64>) -> DeviceId {
    let index = index.and_then(|index| index.try_into().ok()).unwrap_or(0);
    let backend = match kind.unwrap_or(0) {
        0 | 2 | 5 => return DeviceId::Cpu,
        1 | 6 => return DeviceId::Index(index),
        9 => "xla",
        12 => "xpu",
        13 => "mps",
        15 => "hpu",
        19 => "mtia",
        20 => "privateuse1",
        other => return DeviceId::Named(format!("type{}", other.unsigned_abs()), index),
    };
    DeviceId::Named(backend.into(), index)
}
