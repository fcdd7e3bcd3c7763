//! Tells what an input is from its first bytes, and unwraps gzip, zstd and `trace_plot` pages.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use base64::engine::general_purpose::STANDARD;
use memchr::memmem;

use super::error::{ReadError, Result};
use super::input::Bytes;
use super::limits::{EXPANSION, EXPANSION_ALLOWANCE};

pub enum Content {
    Pickle,
    Json,
}

const HEAD_BYTES: u64 = 4096;
/// Enough for a page that was compressed twice.
const MAX_LAYERS: usize = 4;
const PAGE_PAYLOAD: &[u8] = b"\"base64\": \"";
/// Protocol 2, then the magic number with which `torch.save` began files before it used zip.
const OLD_CHECKPOINT: &[u8] = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

/// The innermost content of `bytes`, with any byte-order mark applied.
pub fn unwrap(bytes: Bytes) -> Result<(Content, Bytes)> {
    let stored = Arc::new(AtomicU64::new(0));
    let mut bytes: Bytes = Box::new(Counted { bytes, count: stored.clone() });
    let failed = |error| ReadError::from_io(error, 0);
    for _ in 0..MAX_LAYERS {
        let mut rest = decode_text(bytes);
        let mut head = Vec::with_capacity(HEAD_BYTES as usize);
        rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(failed)?;
        let layer = identify(&head)?;
        let whole = |from: usize| Cursor::new(head[from..].to_vec()).chain(rest);
        let buffered = |bytes| BufReader::with_capacity(32 << 10, bytes);
        let inner: Bytes = match layer {
            Layer::Content(content) => return Ok((content, Box::new(whole(0)))),
            Layer::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(whole(0)))),
            Layer::Zstd => Box::new(zstd::Decoder::with_buffer(buffered(whole(0))).map_err(failed)?),
            Layer::Page(payload) => {
                Box::new(base64::read::DecoderReader::new(UntilQuote(buffered(whole(payload))), &STANDARD))
            }
        };
        bytes = Box::new(Bounded { bytes: inner, stored: stored.clone(), expanded: 0 });
    }
    Err(ReadError::Packed("compressed several times over"))
}

pub fn decode_text(bytes: impl Read + Send) -> impl Read + Send {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

enum Layer {
    Content(Content),
    Gzip,
    Zstd,
    /// A `trace_plot` page, with the offset of its base64 text.
    Page(usize),
}

fn identify(head: &[u8]) -> Result<Layer> {
    let holds = |text: &[u8]| memmem::find(head, text);
    Err(match head {
        [] => ReadError::Empty,
        _ if head.starts_with(OLD_CHECKPOINT) => ReadError::Checkpoint,
        [0x80] | [0x80, 2..=5, ..] => return Ok(Layer::Content(Content::Pickle)),
        [0x80, 6..=9, ..] => ReadError::Protocol("6 or later"),
        [b'(', b'd' | b'l', b'p', ..] | [b'}' | b']', b'q', ..] => ReadError::Protocol("0 or 1"),
        [0x1f, 0x8b, ..] => return Ok(Layer::Gzip),
        // The second form is the skippable frame with which pzstd starts.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => return Ok(Layer::Zstd),
        [b'P', b'K', 3, 4, ..] if holds(b"/data.pkl").is_some() => ReadError::Checkpoint,
        [b'P', b'K', 3, 4, ..] => ReadError::Packed("a zip archive (or a torch.save checkpoint)"),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ReadError::Packed("an xz file"),
        [b'B', b'Z', b'h', ..] => ReadError::Packed("a bzip2 file"),
        [0x04, 0x22, 0x4d, 0x18, ..] => ReadError::Packed("an lz4 file"),
        [b'7', b'z', 0xbc, 0xaf, ..] => ReadError::Packed("a 7z archive"),
        _ if head.get(257..262) == Some(b"ustar") => ReadError::Packed("a tar archive"),
        _ if head.starts_with(b"{\"schema\":") => ReadError::SomethingElse("a JSON report"),
        _ if head.starts_with(b"version https://git-lfs") => ReadError::LfsPointer,
        _ => match (head.trim_ascii_start().first(), holds(PAGE_PAYLOAD)) {
            (Some(b'{' | b'['), _) => return Ok(Layer::Content(Content::Json)),
            (Some(b'<'), Some(at)) => return Ok(Layer::Page(at + PAGE_PAYLOAD.len())),
            (Some(b'<'), None) => ReadError::SomethingElse("an HTML or XML page with no snapshot inside"),
            _ => ReadError::Unknown,
        },
    })
}

struct Counted {
    bytes: Bytes,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.count.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

/// Fails once a decoder has given out too much for what the file has supplied.
struct Bounded {
    bytes: Bytes,
    stored: Arc<AtomicU64>,
    expanded: u64,
}

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.expanded += count as u64;
        if self.expanded > EXPANSION_ALLOWANCE + EXPANSION * self.stored.load(Relaxed) {
            return Err(io::Error::other(ReadError::Limit(format!(
                "it decompresses to more than {EXPANSION} times its size. If you trust it, decompress it first"
            ))));
        }
        Ok(count)
    }
}

/// Ends at the quote that closes a page's base64 text.
struct UntilQuote<R>(R);

impl<R: BufRead> Read for UntilQuote<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let available = self.0.fill_buf()?;
        if available.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let available = &available[..available.len().min(buffer.len())];
        let count = memchr::memchr(b'"', available).unwrap_or(available.len());
        buffer[..count].copy_from_slice(&available[..count]);
        self.0.consume(count);
        Ok(count)
    }
}
