//! Tells what a file is from its first bytes.

use std::ops::Range;

use memchr::memmem;

use super::error::{Likeness, ReadError, Unread};

/// Enough to reach the data of a `trace_plot` page.
pub const HEAD_BYTES: usize = 4096;

/// How the values of a stream are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Pickle,
    /// The pickles of `torch.save`, after which come the tensors' bytes.
    Checkpoint,
    Json,
}

/// The outermost layer of a file.
pub enum Layer {
    Values(Encoding),
    Compressed(Compression),
    /// A `trace_plot` page, with the offset of its base64 text.
    Page(usize),
    /// What `numpy.save` makes of a dict: a pickle, at this offset.
    ObjectArray(usize),
    Zip,
    Tar,
}

impl Layer {
    /// The offset of what the next step reads. It lies within the head.
    pub fn start(&self) -> usize {
        match self {
            Self::Page(offset) | Self::ObjectArray(offset) => *offset,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Zlib,
    Zstd,
    Xz,
    Bzip2,
}

impl Compression {
    pub fn file_kind(self) -> &'static str {
        match self {
            Self::Gzip => "gzip file",
            Self::Zlib => "zlib file",
            Self::Zstd => "zstd file",
            Self::Xz => "xz file",
            Self::Bzip2 => "bzip2 file",
        }
    }
}

/// Where a tar file's first header has its magic number.
const TAR_MAGIC: Range<usize> = 257..263;
/// The magic number, version and length that come before the header of a NumPy file.
const NUMPY_PREAMBLE: usize = 10;
/// A protocol buffer's first string starts within this many bytes, after the tags and lengths of two fields.
const PROTO_PREAMBLE: usize = 8;
/// What comes before the base64 text of a `trace_plot` page.
const PAGE_PAYLOAD: &[u8] = b"\"base64\": \"";
/// Protocol 2, then the magic number with which `torch.save` began files before it used zip.
const OLD_CHECKPOINT: &[u8] = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
const TIMELINE: &str = "a file from export_memory_timeline, which has no stacks";
/// Our own JSON reports: the main one, a diff and leaks.
const REPORT_STARTS: [&str; 3] = [
    "{\"schema\":1,\"files\"",
    "{\"schema\":1,\"before\"",
    "{\"schema\":1,\"path\"",
];
/// How the text files of `--xla_dump_to` and of XLA's log start.
const XLA_STARTS: [&str; 8] = [
    "HloModule ",
    "HloLiveRange ",
    "BufferAssignment:",
    "Total bytes used:",
    "Memory Space:",
    "Live ranges at ",
    "Stack trace breakdown",
    "module @",
];

pub fn is_zip(head: &[u8]) -> bool {
    // The second form is an archive with no members.
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

pub fn is_gzip(head: &[u8]) -> bool {
    head.starts_with(&[0x1f, 0x8b])
}

pub fn identify(head: &[u8]) -> Result<Layer, Unread> {
    if let Some(layer) = binary_layer(head) {
        return Ok(layer);
    }
    if let Some(what) = other_format(head) {
        return Err(Unread::new(Likeness::Other, ReadError::SomethingElse(what)));
    }
    let packed = |what| Err(Unread::new(Likeness::Possible, ReadError::Packed(what)));
    match head {
        [] => return Err(Unread::new(Likeness::Blank, ReadError::Empty)),
        [0x04, 0x22, 0x4d, 0x18, ..] => return packed("an lz4 file"),
        [b'7', b'z', 0xbc, 0xaf, ..] => return packed("a 7z archive"),
        [b'R', b'a', b'r', b'!', 0x1a, ..] => return packed("a RAR archive"),
        [0x5d, 0, 0, ..] => return packed("an lzma file"),
        [0x80, 6..=9, ..] => {
            return Err(Unread::new(
                Likeness::Blank,
                ReadError::Protocol("6 or later"),
            ));
        }
        _ if head.starts_with(b"version https://git-lfs") => {
            return Err(Unread::new(Likeness::Blank, ReadError::LfsPointer));
        }
        _ => {}
    }
    match head.trim_ascii_start().first() {
        Some(b'{' | b'[') => Ok(Layer::Values(Encoding::Json)),
        Some(b'<') => page(head),
        _ => Err(Unread::new(Likeness::Blank, ReadError::Unknown)),
    }
}

fn page(head: &[u8]) -> Result<Layer, Unread> {
    let Some(at) = memmem::find(head, PAGE_PAYLOAD) else {
        let error = ReadError::SomethingElse("an HTML or XML page with no snapshot inside");
        return Err(Unread::new(Likeness::Other, error));
    };
    Ok(Layer::Page(at + PAGE_PAYLOAD.len()))
}

pub fn is_pickle_or_packed(head: &[u8]) -> bool {
    binary_layer(head).is_some()
}

fn binary_layer(head: &[u8]) -> Option<Layer> {
    // First, because a tar file starts with the name of a member, which may look like anything.
    if matches!(head.get(TAR_MAGIC), Some(b"ustar\0" | b"ustar ")) {
        return Some(Layer::Tar);
    }
    Some(match head {
        _ if head.starts_with(OLD_CHECKPOINT) => Layer::Values(Encoding::Checkpoint),
        _ if is_pickle(head) || is_old_pickle(head) => Layer::Values(Encoding::Pickle),
        _ if is_zip(head) => Layer::Zip,
        _ if head.starts_with(b"\x93NUMPY") => Layer::ObjectArray(object_array_header(head)?),
        _ if is_gzip(head) => Layer::Compressed(Compression::Gzip),
        // Text may start with `x^` too.
        [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] if !head.is_ascii() => {
            Layer::Compressed(Compression::Zlib)
        }
        // The second form is the skippable frame with which pzstd starts.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Layer::Compressed(Compression::Zstd)
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Layer::Compressed(Compression::Xz),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Layer::Compressed(Compression::Bzip2),
        _ => return None,
    })
}

/// The length of the header, which is a line of text after the preamble. `None` for an array of numbers.
fn object_array_header(head: &[u8]) -> Option<usize> {
    let length = NUMPY_PREAMBLE + memchr::memchr(b'\n', head.get(NUMPY_PREAMBLE..)?)? + 1;
    let holds_objects = memmem::find(&head[..length], b"'|O'").is_some();
    if holds_objects { Some(length) } else { None }
}

/// A pickle of protocols 2 to 5, or its first byte alone.
pub fn is_pickle(head: &[u8]) -> bool {
    matches!(head, [0x80] | [0x80, 2..=5, ..])
}

/// Protocols 0 and 1 have no magic number. They start with a dict, a list or an object.
pub fn is_old_pickle(head: &[u8]) -> bool {
    let objects: [&[u8]; 4] = [b"ccopy_reg\n", b"ccollections\n", b"cnumpy", b"c__main__\n"];
    matches!(
        head,
        [b'(', b'd' | b'l', b'p', ..] | [b'}' | b']', b'q', ..]
    ) || objects.iter().any(|start| head.starts_with(start))
}

/// Files that people take for a snapshot, because they too are about memory.
fn other_format(head: &[u8]) -> Option<&'static str> {
    let text = head.trim_ascii_start();
    let starts_with_any = |starts: &[&str]| {
        starts
            .iter()
            .any(|start| text.starts_with(start.as_bytes()))
    };
    // A protocol buffer whose first field is long, and names a module or a machine at its start.
    let proto_names = |name: &[u8]| {
        head.first() == Some(&0x0a)
            && memmem::find(head, name).is_some_and(|at| at <= PROTO_PREAMBLE)
    };
    if starts_with_any(&REPORT_STARTS) {
        Some("a JSON report")
    } else if starts_with_any(&XLA_STARTS) || proto_names(b"jit_") {
        Some("an XLA dump")
    } else if proto_names(b"/host:") || proto_names(b"/device:") {
        Some("an XLA profile (xplane.pb), for XProf or TensorBoard")
    } else if matches!(
        head,
        [0x0a, 4, 0x08, _, 0x10, _, 0x0a, 4, 0x08, _, 0x10, ..]
    ) {
        // A pprof file starts with its two sample types.
        Some("a pprof profile, such as the memory.prof of JAX, for `pprof --web`")
    } else if is_timeline(text)
        || (text.starts_with(b"<") && memmem::find(text, b"GPU Memory Timeline").is_some())
    {
        Some(TIMELINE)
    } else {
        None
    }
}

/// `export_memory_timeline` writes `[[time, action, bytes, category], …]` or `[[time, …], [[bytes, …], …]]`.
fn is_timeline(text: &[u8]) -> bool {
    /// Times are microseconds since 1970, and so above this.
    const EARLIEST_TIME: i64 = 1 << 48;
    let Some(rows) = text
        .strip_prefix(b"[")
        .and_then(|rest| rest.trim_ascii_start().strip_prefix(b"["))
    else {
        return false;
    };
    let rows = String::from_utf8_lossy(rows);
    let first_row = rows.split(']').next().unwrap_or_default();
    let numbers: Vec<i64> = first_row
        .split(',')
        .map_while(|number| number.trim().parse().ok())
        .collect();
    match numbers[..] {
        // What was there before the profile has the time -1, and the actions are numbered 1 to 4.
        [-1, 1..=4, _, _] => true,
        [time, ..] => time > EARLIEST_TIME,
        [] => false,
    }
}
