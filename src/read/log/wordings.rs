//! The wordings of PyTorch's messages, and how far a text follows one. Texts here hold no white space.

use crate::model::{Backend, Message, MessageKind, Rounded};
use MessageKind::*;
use Part::{Device, Number, Optional, Repeated, Size, Words};

enum Part {
    Words(&'static str),
    /// A size, and the words after it. It is stored only once those have shown what it is.
    Size(fn(&mut Message, Rounded), &'static str),
    Device,
    /// One that we have no use for.
    Number,
    Optional(&'static [Part]),
    Repeated(&'static [Part]),
}

struct Wording {
    /// The words by which it is found.
    opening: &'static str,
    kind: MessageKind,
    parts: &'static [Part],
}

const fn wording(opening: &'static str, kind: MessageKind, parts: &'static [Part]) -> Wording {
    Wording {
        opening,
        kind,
        parts,
    }
}

const TRIED: &str = "Triedtoallocate";
const ON_DEVICE: &str = "Allocationondevice";
const REQUEST: Part = Size(|message, size| message.request = Some(size), "");
const ALLOWED: Part = Optional(&[Size(
    |message, size| message.allowed = Some(size),
    "allowed;",
)]);
const PROCESSES: Part = Repeated(&[
    Words("Process"),
    Number,
    Words("has"),
    Size(|message, size| message.processes.push(size), "memoryinuse."),
]);

#[rustfmt::skip]
const WORDINGS: &[Wording] = &[
    wording(TRIED, Allocator, &[
        REQUEST, Optional(&[Words(".")]), Words("GPU"), Optional(&[Device]),
        // PyTorch 2.1 spells it "capacty".
        Words("hasatotalcapac"), Optional(&[Words("i")]), Words("tyof"),
        Size(|message, size| message.total = Some(size), ""),
        Optional(&[Words("ofwhich"), Size(|message, size| message.free = Some(size), "isfree")]),
        Words("."),
        PROCESSES,
        Optional(&[
            Words("Includingnon-PyTorchmemory,thisprocesshas"),
            Size(|message, size| message.this_process = Some(size), "memoryinuse."),
        ]),
        PROCESSES,
        ALLOWED,
        Words("Oftheallocatedmemory"),
        Size(|message, size| message.allocated = Some(size), "isallocatedbyPyTorch,"),
        Optional(&[
            Words("with"),
            Size(|message, size| message.private_pools = Some(size), "allocatedinprivatepools(e.g.,CUDAGraphs),"),
        ]),
        Optional(&[
            Words("with"),
            Size(|message, size| message.private_pools = Some(size), "allocatedinprivatepools(e.g.,HIPGraphs),"),
        ]),
        Words("and"),
        Size(|message, size| message.unallocated = Some(size), "isreserved"),
    ]),
    wording(TRIED, OldAllocator, &[
        REQUEST, Words("(GPU"), Device, Words(";"),
        Size(|message, size| message.total = Some(size), "totalcapacity;"),
        Size(|message, size| message.allocated = Some(size), "alreadyallocated;"),
        Size(|message, size| message.free = Some(size), "free;"),
        ALLOWED,
        // Up to PyTorch 1.3, the last figure is only the unused part of what is reserved.
        Optional(&[Size(|message, size| message.unallocated = Some(size), "cached")]),
        Optional(&[Size(|message, size| message.reserved = Some(size), "reserved"), Words("intotalbyPyTorch")]),
        Words(")"),
    ]),
    wording(TRIED, Exabyte, &[Words("morethan1EB")]),
    wording("preemptivelyrejectedbecause", Rejected, &[
        Words("itwouldexceedper_process_memory_fractionlimit.Requestedsize:"), REQUEST,
    ]),
    wording(ON_DEVICE, MallocAsync, &[
        Device, Words("wouldexceedallowedmemory.(outofmemory)"),
        Words("Currentlyallocated:"), Size(|message, size| message.allocated = Some(size), ""),
        Words("Requested:"), REQUEST,
        Words("Devicelimit:"), Size(|message, size| message.total = Some(size), ""),
        Words("Free(accordingtoCUDA):"), Size(|message, size| message.free = Some(size), ""),
        Words("PyTorchlimit(setbyuser-suppliedmemoryfraction):"),
        Size(|message, size| message.allowed = Some(size), ""),
    ]),
    wording("MPSbackendoutofmemory", Mps, &[
        Words("(MPSallocated:"), Size(|message, size| message.allocated = Some(size), ","),
        Words("otherallocations:"), Size(|_, _| {}, ","),
        Words("maxallowed:"), Size(|message, size| message.allowed = Some(size), ")."),
        Words(TRIED), REQUEST,
    ]),
    wording("DefaultCPUAllocator:", Host, &[
        Optional(&[Words("can'tallocatememory:")]), Optional(&[Words("notenoughmemory:")]),
        Words("youtriedtoallocate"), REQUEST,
    ]),
    wording("CUDAerror:outofmemory", Driver, &[]),
    wording("HIPerror:outofmemory", Driver, &[]),
    wording("CUDAdrivererror:outofmemory", Driver, &[]),
    wording("cudaruntimeerror(2):outofmemory", Driver, &[]),
    wording("_STATUS_ALLOC_FAILED", Library, &[]),
];

/// MPS writes `GB` for GiB, and so do people who retype a message.
const UNITS: [(&str, u32); 8] = [
    ("bytes", 0),
    ("KiB", 10),
    ("MiB", 20),
    ("GiB", 30),
    ("TiB", 40),
    ("KB", 10),
    ("MB", 20),
    ("GB", 30),
];

/// Where each opening starts in `text`, in order. Those that end within the first `known` bytes are left out.
pub fn openings(text: &str, known: usize) -> Vec<usize> {
    let mut starts = Vec::new();
    for opening in WORDINGS.iter().map(|wording| wording.opening) {
        // Most lines have none, and this test is much quicker than the search.
        if text.contains(opening) {
            let found = text.match_indices(opening).map(|(start, _)| start);
            starts.extend(found.filter(|start| start + opening.len() > known));
        }
    }
    starts.sort_unstable();
    starts.dedup();
    starts
}

/// Why a text did not reach the end of a wording.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// It follows the wording as far as it goes, so the next line may continue it.
    RanOut,
    Differs,
}

pub struct Reading {
    pub message: Message,
    /// `None` for a whole message.
    pub stop: Option<Stop>,
    /// How many bytes of the text follow the wording.
    length: usize,
}

/// Reads `text`, which starts with an opening, by the wording that it follows furthest.
pub fn read(text: &str) -> Option<Reading> {
    let readings = WORDINGS.iter().rev().filter_map(|wording| {
        let mut reader = Reader {
            rest: text.strip_prefix(wording.opening)?,
            message: Message {
                kind: wording.kind,
                ..Message::default()
            },
        };
        let stop = reader.parts(wording.parts).err();
        Some(Reading {
            message: reader.message,
            stop,
            length: text.len() - reader.rest.len(),
        })
    });
    readings.max_by_key(|reading| (reading.stop != Some(Stop::Differs), reading.length))
}

/// The message in `text`, which comes after `before`. `None` if the opening turns out to be something else, such as
/// a line of source that looks for the message.
pub fn message(before: &str, text: &str) -> Option<Message> {
    let Reading {
        mut message,
        stop,
        length,
    } = read(text)?;
    let is_real = match message.kind {
        Allocator | OldAllocator => {
            message.total.is_some() || message.request.is_some() && before.ends_with("ofmemory.")
        }
        Exabyte => stop.is_none(),
        // ComfyUI keeps only these first words.
        MallocAsync => message.allocated.is_some() || before.ends_with("MemoryError:"),
        Rejected | Host | Mps => message.request.is_some(),
        Driver | Library => !["\"in", "'in"]
            .iter()
            .any(|test| text[length..].starts_with(test)),
    };
    if before.ends_with("HIPoutofmemory.") {
        message.backend = Backend::Rocm;
    } else if before.ends_with("Uoutofmemory.") {
        // XPU, NPU and MLU.
        message.backend = Backend::Other;
    }
    Some(message).filter(|_| is_real)
}

struct Reader<'a> {
    rest: &'a str,
    message: Message,
}

impl<'a> Reader<'a> {
    fn parts(&mut self, parts: &[Part]) -> Result<(), Stop> {
        for part in parts {
            match *part {
                Words(words) => self.words(words)?,
                Size(store, words) => {
                    let size = self.size()?;
                    self.words(words)?;
                    store(&mut self.message, size);
                }
                Device => self.message.device = self.digits()?.parse().ok(),
                Number => drop(self.digits()?),
                Optional(parts) => drop(self.attempt(parts)?),
                Repeated(parts) => while self.attempt(parts)? {},
            }
        }
        Ok(())
    }

    /// Whether `parts` come next.
    fn attempt(&mut self, parts: &[Part]) -> Result<bool, Stop> {
        let start = self.rest;
        match self.parts(parts) {
            Err(Stop::Differs) => {
                self.rest = start;
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    fn words(&mut self, words: &str) -> Result<(), Stop> {
        match self.rest.strip_prefix(words) {
            Some(rest) => self.rest = rest,
            None if words.starts_with(self.rest) => return Err(Stop::RanOut),
            None => return Err(Stop::Differs),
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<&'a str, Stop> {
        let count = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        if count == self.rest.len() {
            return Err(Stop::RanOut);
        }
        if count == 0 {
            return Err(Stop::Differs);
        }
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        Ok(digits)
    }

    fn size(&mut self) -> Result<Rounded, Stop> {
        let whole = self.digits()?;
        // Some locales have a decimal comma.
        let has_decimals = self.attempt(&[Words(".")])? || self.attempt(&[Words(",")])?;
        let decimals = if has_decimals { self.digits()? } else { "" };
        let value: f64 = format!("{whole}.{decimals}")
            .parse()
            .map_err(|_| Stop::Differs)?;
        for (name, power) in UNITS {
            if self.attempt(&[Words(name)])? {
                let unit = (1u64 << power) as f64;
                // A cast saturates, as it must for "17179869184.00 GiB".
                return Ok(Rounded {
                    bytes: (value * unit).round() as u64,
                    doubt: (unit / 2.0 / 10f64.powf(decimals.len() as f64)) as u64,
                });
            }
        }
        Err(Stop::Differs)
    }
}
