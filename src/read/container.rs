//! Unwraps a file down to its streams of pickle or JSON: through compression, archives and `trace_plot` pages.

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};

use base64::engine::general_purpose::STANDARD;
use memchr::memmem;

use super::error::{Likeness, ReadError, Unread};
use super::identify::{Compression, Encoding, HEAD_BYTES, Layer, identify, is_zip};
use super::meter::Meter;
use super::tensors::{self, TENSOR_INDEX_NAME};
use crate::model::TensorIndex;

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
        let layer = identify(&head)?;
        let mut whole = Cursor::new(&head).chain(rest);
        match layer {
            Layer::Values(encoding) => {
                self.stream(encoding, &mut whole, place);
                Ok(())
            }
            Layer::Compressed(compression) => {
                let inner =
                    decompress(compression, BufReader::new(whole)).map_err(Unread::from_io)?;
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
            Layer::Page(payload) => {
                whole.get_mut().0.set_position(payload as u64);
                let mut inner =
                    base64::read::DecoderReader::new(UntilQuote(BufReader::new(whole)), &STANDARD);
                let inside = Place {
                    member: place.member.clone(),
                    layers: place.layers + 1,
                    size: place.size,
                };
                self.layer(&mut inner, &inside)
            }
            Layer::ObjectArray(pickle) => {
                whole.get_mut().0.set_position(pickle as u64);
                self.stream(Encoding::Pickle, &mut whole, place);
                Ok(())
            }
            Layer::Tar => self
                .tar(&mut whole, place)
                .map_err(|error| unreadable_archive("tar archive", error)),
            Layer::Zip => {
                let mut stored = tempfile::spooled_tempfile(ZIP_IN_MEMORY_BYTES);
                io::copy(&mut whole, &mut stored).map_err(Unread::from_io)?;
                self.zip(&mut stored, &head, place)
            }
        }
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

    /// A member that cannot be read does not keep the others from being read.
    fn member(&mut self, bytes: &mut dyn Read, place: &Place) {
        if place.member.rsplit('/').next() == Some(TENSOR_INDEX_NAME) {
            self.visitor
                .tensor_index(&place.member, tensors::read(bytes));
        } else if let Err(unread) = self.layer(bytes, place) {
            self.visitor.unread(&place.member, unread);
        }
    }

    /// A link that stays inside its archive names a member that is read anyway.
    fn link(&mut self, target: &[u8], place: &Place) {
        if target.starts_with(b"/") || target.starts_with(b"..") {
            self.visitor.unread(
                &place.member,
                Unread::new(Likeness::Possible, ReadError::OutsideLink),
            );
        }
    }

    fn tar(&mut self, bytes: &mut dyn Read, place: &Place) -> io::Result<()> {
        let mut archive = tar::Archive::new(bytes);
        // Reading on past the end finds archives that were appended, and verifies a compressed file's checksum.
        archive.set_ignore_zeros(true);
        for entry in archive.entries()? {
            let mut entry = entry?;
            let place = place.member(&String::from_utf8_lossy(&entry.path_bytes()), entry.size());
            if !self.visitor.wants(&place.member) {
                continue;
            }
            let kind = entry.header().entry_type();
            if kind.is_symlink() {
                self.link(&entry.link_name_bytes().unwrap_or_default(), &place);
            } else if kind.is_file() || kind.is_contiguous() {
                self.member(&mut entry, &place);
            } else if kind.is_gnu_sparse() {
                self.member(&mut self.meter.count_expanded(entry), &place);
            }
        }
        Ok(())
    }

    fn zip(
        &mut self,
        file: &mut dyn SeekableRead,
        head: &[u8],
        place: &Place,
    ) -> Result<(), Unread> {
        let kind = if memmem::find(head, b"/data.pkl").is_some() {
            "torch.save checkpoint"
        } else {
            "zip archive"
        };
        let failed = |error: zip::result::ZipError| unreadable_archive(kind, error.into());
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(failed)?;
        if is_checkpoint(&archive) {
            let pickle = archive.by_index(0).map_err(failed)?;
            let inside = place.member("", pickle.size());
            self.stream(
                Encoding::Checkpoint,
                &mut self.meter.count_expanded(pickle),
                &inside,
            );
        } else {
            self.zip_members(&mut archive, place)?;
        }
        if has_unlisted_members(archive).map_err(Unread::from_io)? {
            let why = "it has several members of one name, or is several archives in a row";
            return Err(unreadable_archive(kind, io::Error::other(why)));
        }
        Ok(())
    }

    fn zip_members(
        &mut self,
        archive: &mut zip::ZipArchive<impl Read + Seek>,
        place: &Place,
    ) -> Result<(), Unread> {
        let failed = |error: zip::result::ZipError| unreadable_archive("zip archive", error.into());
        for index in 0..archive.len() {
            let name = archive
                .name_for_index(index)
                .transpose()
                .map_err(failed)?
                .unwrap_or_default();
            let mut place = place.member(&name, 0);
            if name.ends_with('/') || !self.visitor.wants(&place.member) {
                continue;
            }
            match archive.by_index(index) {
                Ok(mut entry) if entry.is_symlink() => self.link(&read_head(&mut entry)?, &place),
                Ok(entry) => {
                    place.size = Some(entry.size());
                    self.member(&mut self.meter.count_expanded(entry), &place);
                }
                Err(error) => self.visitor.unread(
                    &place.member,
                    unreadable_archive("zip member", error.into()),
                ),
            }
        }
        Ok(())
    }
}

/// `torch.save` writes `NAME/data.pkl` first, and a version beside it. The other members are tensors.
fn is_checkpoint(archive: &zip::ZipArchive<impl Read + Seek>) -> bool {
    let Some(Ok(first)) = archive.name_for_index(0) else {
        return false;
    };
    let Some(folder) = first.strip_suffix("/data.pkl") else {
        return false;
    };
    ["version", ".data/version"].iter().any(|name| {
        archive
            .index_for_name(&format!("{folder}/{name}"))
            .is_some()
    })
}

/// The library lists each name once, and only those of one archive. The records at the file's end show any others.
fn has_unlisted_members(archive: zip::ZipArchive<impl Read + Seek>) -> io::Result<bool> {
    /// Room for the records of half a million members.
    const DIRECTORY_BYTES: u64 = 64 << 20;
    let (listed, offset, directory_start) = (
        archive.len(),
        archive.offset(),
        archive.central_directory_start(),
    );
    let (mut file, mut tail) = (archive.into_inner(), Vec::new());
    file.seek(io::SeekFrom::Start(directory_start))?;
    file.take(DIRECTORY_BYTES).read_to_end(&mut tail)?;
    let (records, member_start) = (
        memmem::find_iter(&tail, b"PK\x01\x02"),
        memmem::find(&tail, b"PK\x03\x04"),
    );
    Ok(offset > 0 || records.count() > listed || member_start.is_some())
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
