//! Walks the members of tar and zip files.

use std::io::{self, BufReader, Read, Seek};

use memchr::memmem;

use super::{Place, SeekableRead, Walker, read_head, unreadable_archive};
use crate::read::error::{Likeness, ReadError, Unread};
use crate::read::identify::Encoding;
use crate::read::tensors::{self, TENSOR_INDEX_NAME};

impl Walker<'_> {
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

    pub(super) fn tar(&mut self, bytes: &mut dyn Read, place: &Place) -> io::Result<()> {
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

    pub(super) fn zip(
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
    let listed = archive.len();
    let has_prefix = archive.offset() > 0;
    let directory_start = archive.central_directory_start();
    let mut file = archive.into_inner();
    let mut tail = Vec::new();
    file.seek(io::SeekFrom::Start(directory_start))?;
    file.take(DIRECTORY_BYTES).read_to_end(&mut tail)?;
    let directory_records = memmem::find_iter(&tail, b"PK\x01\x02").count();
    let has_later_member = memmem::find(&tail, b"PK\x03\x04").is_some();
    Ok(has_prefix || directory_records > listed || has_later_member)
}
