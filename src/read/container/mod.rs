//! Unwraps a file down to its streams of pickle or JSON: through compression, archives and `trace_plot` pages.

mod archives;

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};

use base64::engine::general_purpose::STANDARD;

use crate::read::error::{Likeness, ReadError, Unread};
use crate::read::identify::{Compression, Encoding, HEAD_BYTES, Layer, identify, is_zip};
use crate::read::log::{Tapped, may_be_log};
use crate::read::meter::Meter;

use crate::model::{Log, TensorIndex};

/// Enough for a compressed page in a compressed tar file in a zip file.
const MAX_LAYERS: usize = 8;
/// About how much real snapshots shrink. It only serves to guess whether threads are worth starting.
const TYPICAL_COMPRESSION: u64 = 16;
/// The largest window of `zstd --long`, as a power of two.
const ZSTD_WINDOW_LOG: u32 = if usize::BITS == 64 { 31 } else { 30 };
/// A zip file is read from its end, so one that arrives as a stream is stored first: on disk, beyond this size.
const ZIP_IN_MEMORY_BYTES: usize = 16 << 20;

pub trait SeekableRead: Read + Seek {}
impl<T: Read + Seek> SeekableRead for T {}

/// The bytes of one input.
pub enum Source<'a> {
    File {
        bytes: Box<dyn SeekableRead + 'a>,
        size: u64,
    },
    Pipe(Box<dyn Read + 'a>),
}

/// Pickles or JSON values, one after another.
pub struct Stream<'a> {
    pub encoding: Encoding,
    pub bytes: &'a mut dyn Read,
    /// A guess; `None` for a pipe.
    pub size: Option<u64>,
    pub meter: &'a Meter,
}

/// Gets what a file holds. A `member` is a path inside an archive, and empty for the file itself.
pub trait Visitor {
    /// Whether to look at this member, or into it if it is an archive.
    fn wants(&self, member: &str) -> bool;
    /// Whether to search the file itself for error messages, if it is text. Members never are.
    fn wants_log(&self) -> bool;
    /// Text that starts as JSON does has been given as a stream too, which may have failed.
    fn log(&mut self, log: Log);
    fn stream(&mut self, member: &str, stream: Stream);
    fn tensor_index(&mut self, member: &str, index: Result<TensorIndex, ReadError>);
    fn unread(&mut self, member: &str, unread: Unread);
}

pub fn unwrap(source: Source, visitor: &mut dyn Visitor) {
    let meter = Meter::default();
    let mut walker = Walker {
        meter: &meter,
        visitor,
    };
    let place = Place {
        member: String::new(),
        layers: 0,
        size: None,
    };
    let outcome = match source {
        Source::File { bytes, size } => walker.file(
            meter.count_stored(bytes),
            &Place {
                size: Some(size),
                ..place
            },
        ),
        Source::Pipe(bytes) => walker.layer(&mut meter.count_stored(bytes), &place),
    };
    if let Err(unread) = outcome {
        walker.visitor.unread("", unread);
    }
}

/// Applies a byte-order mark, and leaves all other bytes as they are.
pub fn decode_text(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// Where in a file some bytes lie.
struct Place {
    member: String,
    /// How many layers are around them.
    layers: usize,
    size: Option<u64>,
}

impl Place {
    fn decompressed(&self) -> Self {
        let size = self
            .size
            .map(|size| size.saturating_mul(TYPICAL_COMPRESSION));
        Self {
            member: self.member.clone(),
            layers: self.layers + 1,
            size,
        }
    }

    fn member(&self, name: &str, size: u64) -> Self {
        let parts = self.member.split('/').chain(name.split(['/', '\\']));
        let parts: Vec<&str> = parts
            .filter(|part| !matches!(*part, "" | "." | ".."))
            .collect();
        Self {
            member: parts.join("/"),
            layers: self.layers + 1,
            size: Some(size),
        }
    }
}

struct Walker<'a> {
    meter: &'a Meter,
    visitor: &'a mut dyn Visitor,
}

impl Walker<'_> {
    fn file(&mut self, mut file: impl Read + Seek, place: &Place) -> Result<(), Unread> {
        let head = read_head(&mut file)?;
        file.rewind().map_err(Unread::from_io)?;
        if is_zip(&head) {
            self.zip(&mut file, &head, place)
        } else {
            self.layer(&mut file, place)
        }
    }

    fn layer(&mut self, bytes: &mut dyn Read, place: &Place) -> Result<(), Unread> {
        if place.layers > MAX_LAYERS {
            return Err(Unread::new(
                Likeness::Possible,
                ReadError::Packed("a file that was packed many times over"),
            ));
        }
        let mut rest = decode_text(bytes);
        let head = read_head(&mut rest)?;
        let layer = identify(&head);
        let is_text = match &layer {
            Ok(layer) => matches!(layer, Layer::Values(Encoding::Json)),
            Err(unread) => matches!(unread.error, ReadError::Unknown) || head.starts_with(b"<"),
        };
        if is_text && place.member.is_empty() && self.visitor.wants_log() && may_be_log(&head) {
            return self.text(&mut Cursor::new(&head).chain(rest), layer.is_ok(), place);
        }
        let layer = layer?;
        let mut content = Cursor::new(&head[layer.start()..]).chain(rest);
        match layer {
            Layer::Values(encoding) => {
                self.stream(encoding, &mut content, place);
                Ok(())
            }
            Layer::Compressed(compression) => {
                let inner =
                    decompress(compression, BufReader::new(content)).map_err(Unread::from_io)?;
                match self.layer(&mut self.meter.count_expanded(inner), &place.decompressed()) {
                    // Too little came out to tell how far it goes.
                    Err(Unread {
                        error: ReadError::Truncated { .. },
                        ..
                    }) => Err(unreadable_archive(
                        compression.file_kind(),
                        io::Error::other("it is cut short (truncated)"),
                    )),
                    outcome => outcome,
                }
            }
            Layer::Page(_) => {
                let mut inner = base64::read::DecoderReader::new(
                    UntilQuote(BufReader::new(content)),
                    &STANDARD,
                );
                let inside = Place {
                    member: place.member.clone(),
                    layers: place.layers + 1,
                    size: place.size,
                };
                self.layer(&mut inner, &inside)
            }
            Layer::ObjectArray(_) => {
                self.stream(Encoding::Pickle, &mut content, place);
                Ok(())
            }
            Layer::Tar => self
                .tar(&mut content, place)
                .map_err(|error| unreadable_archive("tar archive", error)),
            Layer::Zip => {
                let mut stored = tempfile::spooled_tempfile(ZIP_IN_MEMORY_BYTES);
                io::copy(&mut content, &mut stored).map_err(Unread::from_io)?;
                self.zip(&mut stored, &head, place)
            }
        }
    }

    fn text(
        &mut self,
        bytes: &mut dyn Read,
        may_be_json: bool,
        place: &Place,
    ) -> Result<(), Unread> {
        let mut tapped = Tapped::new(bytes);
        if may_be_json {
            self.stream(Encoding::Json, &mut tapped, place);
        }
        match tapped.finish() {
            Ok(None) if !may_be_json => self
                .visitor
                .unread("", Unread::new(Likeness::Blank, ReadError::Unknown)),
            Ok(None) => {}
            Ok(Some(log)) => self.visitor.log(log),
            // The stream has met the same fault, or has ended for a reason of its own.
            Err(_) if may_be_json => {}
            Err(error) => return Err(Unread::new(Likeness::Possible, error)),
        }
        Ok(())
    }

    fn stream(&mut self, encoding: Encoding, bytes: &mut dyn Read, place: &Place) {
        self.visitor.stream(
            &place.member,
            Stream {
                encoding,
                bytes,
                size: place.size,
                meter: self.meter,
            },
        );
    }
}

fn unreadable_archive(kind: &'static str, error: io::Error) -> Unread {
    let error = error.downcast().unwrap_or_else(|error| ReadError::Archive {
        kind,
        why: error.to_string(),
    });
    Unread::new(Likeness::Possible, error)
}

fn read_head(bytes: &mut impl Read) -> Result<Vec<u8>, Unread> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    bytes
        .take(HEAD_BYTES as u64)
        .read_to_end(&mut head)
        .map_err(Unread::from_io)?;
    Ok(head)
}

/// Each decoder goes on into streams that were appended to the first.
fn decompress<'a>(
    compression: Compression,
    bytes: impl BufRead + 'a,
) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match compression {
        Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(bytes)),
        Compression::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(bytes)),
        Compression::Xz => Box::new(lzma_rust2::XzReader::new(bytes, true)),
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(bytes)),
        Compression::Zstd => {
            let mut decoder = zstd::Decoder::with_buffer(bytes)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
    })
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
