//! NumPy's `.npz`: a zip archive of `.npy` files, stored or deflated.

use std::fs::File;
use std::io::{self, BufWriter, Cursor, Read, Seek, SeekFrom, Write};

use flate2::bufread::DeflateDecoder;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, System, ZIP64_BYTES_THR, ZipArchive, ZipWriter};

use super::{Entry, Format, Named, byte_count, npy};
use crate::Array;
use crate::bytes::Bytes;
use crate::error::{Cause, bail, ensure, quoted};

pub(super) const FORMAT: Format = Format {
    extension: "npz",
    // An archive starts with its first member or, if it has none, with its end record.
    recognises: |file| file.starts_with(b"PK\x03\x04") || file.starts_with(b"PK\x05\x06"),
    list,
    holds: npy::FORMAT.holds,
    check_names,
    write,
};

const SUFFIX: &str = ".npy";

fn list(file: &Bytes, _: &str) -> Result<Vec<Entry>, Cause> {
    let damaged = |error| Cause(format!("the zip archive is cut short or damaged ({error})"));
    let mut archive = ZipArchive::new(Cursor::new(&**file)).map_err(damaged)?;
    ensure!(!archive.has_duplicate_names(), "two members have one name; expected each name once");
    let (mut entries, mut has_arrays) = (Vec::new(), false);
    let mut headers = Vec::new();
    for index in 0..archive.len() {
        let found = archive.by_index_raw(index).map_err(damaged)?;
        headers.push([found.central_header_start(), found.header_start()]);
        if found.is_dir() {
            continue;
        }
        let name = found.name().map_err(damaged)?;
        let start = found.data_start().expect("opening a member finds its data");
        let member = Member {
            data: file.part(
                &format!("member {}", quoted(&name)),
                start,
                found.compressed_size(),
            )?,
            method: found.compression(),
            encrypted: found.encrypted(),
            size: found.size(),
            crc: found.crc32(),
        };
        has_arrays |= name.ends_with(SUFFIX);
        let name = name.strip_suffix(SUFFIX).unwrap_or(&name).to_owned();
        entries.push(Entry { name, read: Box::new(move || member.read()) });
    }
    if let Some(first) = entries.first().filter(|_| !has_arrays) {
        ensure!(
            !entries.iter().any(|entry| entry.name.ends_with("/data.pkl")),
            "this is a PyTorch pickle, which is never run; save the tensors as safetensors, with \
             `safetensors.torch.save_file`"
        );
        bail!("the zip archive holds {}; expected .npy members", quoted(&first.name));
    }
    // Members that share their bytes let a small file inflate without bound.
    let overlap = archive.has_overlapping_files().map_err(damaged)?;
    ensure!(!overlap, "members of the zip archive overlap; expected each to have its own bytes");
    check_directory(file, archive.central_directory_start(), &headers)?;
    Ok(entries)
}

/// Checks that the directory at `start` neither hides nor renames a member. No checksum covers it,
/// and `ZipArchive` trusts its count and its names. `headers` has, for each member, where its
/// directory entry and its own header are.
fn check_directory(file: &Bytes, start: u64, headers: &[[u64; 2]]) -> Result<(), Cause> {
    let part = |start, length| file.part("the zip archive", start, length);
    let number = |start, width| {
        let bytes = part(start, width)?;
        Ok::<_, Cause>(bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte)))
    };
    let mut end = start;
    for &[entry, header] in headers {
        // An entry is 46 bytes, then a name, extra fields and a comment, whose lengths it gives.
        let listed = part(entry + 46, number(entry + 28, 2)?)?;
        end = entry + 46 + listed.len() as u64 + number(entry + 30, 2)? + number(entry + 32, 2)?;
        // A member's header is 30 bytes, then the name.
        let own = part(header + 30, number(header + 26, 2)?)?;
        ensure!(
            *listed == *own,
            "the zip directory lists {}; expected {}, as the member names itself",
            quoted(&String::from_utf8_lossy(&listed)),
            quoted(&String::from_utf8_lossy(&own))
        );
    }
    // The end record, plain or zip64, follows the last entry and states the directory's size.
    let stated = match &*part(end, 4)? {
        b"PK\x05\x06" => Some(number(end + 12, 4)?),
        b"PK\x06\x06" => Some(number(end + 40, 8)?),
        _ => None,
    };
    ensure!(
        stated.is_some_and(|size| start.checked_add(size) == Some(end)),
        "the zip directory's count of entries is {}; expected entries that fill its stated size",
        headers.len()
    );
    Ok(())
}

/// One file in the archive, as the archive's directory describes it.
struct Member {
    data: Bytes,
    method: CompressionMethod,
    encrypted: bool,
    /// The size and the checksum of the data once inflated.
    size: u64,
    crc: u32,
}

impl Member {
    fn read(&self) -> Result<Array, Cause> {
        ensure!(!self.encrypted, "the member is encrypted; expected a plain one");
        if self.method == CompressionMethod::STORE {
            self.verify(&self.data)?;
            npy::read(&self.data)
        } else if self.method == CompressionMethod::DEFLATE {
            self.inflate()
        } else {
            bail!("the member's compression is {}; expected none or deflate", self.method)
        }
    }

    /// Inflates the header, and the elements only if it agrees with the directory on their size.
    /// Memory grows with what really comes out, and stops at that size.
    fn inflate(&self) -> Result<Array, Cause> {
        let open = || DeflateDecoder::new(&*self.data);
        let (encoding, start) = npy::read_header(&mut open())?;
        encoding.expect_size(self.size.saturating_sub(start as u64))?;
        let mut inflated = Vec::new();
        if let Err(error) = open().take(self.size.saturating_add(1)).read_to_end(&mut inflated) {
            bail!("cannot inflate the member: {error}");
        }
        self.verify(&inflated)?;
        npy::read(&Bytes::new(inflated))
    }

    fn verify(&self, content: &[u8]) -> Result<(), Cause> {
        let (found, Self { size, crc, .. }) = (content.len() as u64, self);
        ensure!(found <= *size, "the member holds more than the {size} bytes that it states");
        ensure!(found == *size, "the member is cut short: expected {size} bytes, not {found}");
        let found = crc32fast::hash(content);
        ensure!(found == *crc, "the member is damaged: its CRC is {found:08x}; expected {crc:08x}");
        Ok(())
    }
}

fn check_names(names: &[&str]) -> Result<(), Cause> {
    const LONGEST: usize = u16::MAX as usize - SUFFIX.len();
    for name in names {
        // Python cuts a member's name at a NUL.
        ensure!(
            name.len() <= LONGEST && !name.contains('\0'),
            "a tensor is named {}; expected at most {LONGEST} bytes and no NUL",
            quoted(name)
        );
    }
    Ok(())
}

fn write(out: &mut BufWriter<&File>, tensors: &[Named]) -> Result<(), Cause> {
    /// More than any `.npy` header takes.
    const HEADER_ROOM: u64 = 1 << 16;
    let mut archive = ZipWriter::new(Deferring { out: Ok(out), position: 0, length: 0 });
    for (name, view) in tensors {
        // The default time is fixed, and naming the system keeps the host out of the file. Aligned
        // members are mapped as well as a `.npy` file is.
        let options = SimpleFileOptions::DEFAULT
            .compression_method(CompressionMethod::Stored)
            .system(System::Unix)
            .with_alignment(npy::ALIGNMENT as u16)
            .large_file(byte_count(view) >= ZIP64_BYTES_THR - HEADER_ROOM);
        archive.start_file(format!("{name}{SUFFIX}"), options)?;
        npy::write(&mut archive, view)?;
    }
    archive.finish()?.out?;
    Ok(())
}

/// A writer that keeps its first error for the end, and pretends to succeed meanwhile. A
/// `ZipWriter` that meets an error prints it to standard error when dropped.
struct Deferring<W> {
    out: io::Result<W>,
    position: u64,
    length: u64,
}

impl<W> Deferring<W> {
    fn attempt<T>(&mut self, action: impl FnOnce(&mut W) -> io::Result<T>) {
        if let Ok(Err(error)) = self.out.as_mut().map(action) {
            self.out = Err(error);
        }
    }
}

impl<W: Write> Write for Deferring<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|out| out.write_all(bytes));
        self.position += bytes.len() as u64;
        self.length = self.length.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(Write::flush);
        Ok(())
    }
}

impl<W: Seek> Seek for Deferring<W> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.attempt(|out| out.seek(to));
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(step) => self.position.saturating_add_signed(step),
            SeekFrom::End(step) => self.length.saturating_add_signed(step),
        };
        Ok(self.position)
    }
}

impl From<ZipError> for Cause {
    fn from(error: ZipError) -> Self {
        Self(error.to_string())
    }
}
