//! NumPy's `.npy`: a magic string, a header that describes one array, and its elements.

mod header;

use std::io::{self, Read, Write};

use samebits::{DType, Kind, View};

use super::{Entry, Format, write_elements};
use crate::Array;
use crate::array::Encoding;
use crate::bytes::Bytes;
use crate::error::{Cause, bail, ensure, quoted};
use header::Header;

pub(super) const FORMAT: Format = Format {
    extension: "npy",
    recognises: |file| file.starts_with(MAGIC),
    list,
    holds: |dtype| type_code(dtype).is_some(),
    check_names,
    write: |out, tensors| write(out, &tensors[0].1),
};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The elements start at a multiple of this many bytes.
pub(super) const ALIGNMENT: usize = 64;
/// A hundred times what NumPy reads by default. Only structured dtypes come near that.
const MAX_HEADER: usize = 1 << 20;

fn list(file: &Bytes, name: &str) -> Result<Vec<Entry>, Cause> {
    let file = file.clone();
    Ok(vec![Entry { name: name.to_owned(), read: Box::new(move || read(&file)) }])
}

fn check_names(names: &[&str]) -> Result<(), Cause> {
    ensure!(
        names.len() == 1,
        ".npy holds one tensor, but there are {} ({}); write to {}",
        names.len(),
        names.join(", "),
        Format::extensions(|format| format.extension != FORMAT.extension)
    );
    Ok(())
}

/// The array whose `.npy` bytes these are.
pub(super) fn read(file: &Bytes) -> Result<Array, Cause> {
    let (encoding, start) = read_header(&mut &**file)?;
    Array::decode(encoding, file.after(start))
}

/// Reads all that comes before the elements, and returns their encoding and where they start.
pub(super) fn read_header(input: &mut impl Read) -> Result<(Encoding, usize), Cause> {
    let mut start = 0;
    let mut take = |count: usize| {
        let mut bytes = Vec::new();
        let found = input.by_ref().take(count as u64).read_to_end(&mut bytes)?;
        ensure!(
            found == count,
            "the .npy header is cut short: expected {count} bytes from byte {start}, but there are \
             {found}"
        );
        start += count;
        Ok(bytes)
    };
    ensure!(take(MAGIC.len())? == MAGIC, "the data does not start as a .npy array does");
    let version = take(2)?;
    let length = match version[0] {
        1 => take(2)?,
        2 | 3 => take(4)?,
        major => bail!("the .npy version is {major}.{}; expected 1.0, 2.0 or 3.0", version[1]),
    };
    let length = length.iter().rfold(0, |length, &byte| length << 8 | usize::from(byte));
    ensure!(
        length <= MAX_HEADER,
        "the .npy header claims {length} bytes; expected at most {MAX_HEADER}"
    );
    let header = Header::parse(&String::from_utf8_lossy(&take(length)?))?;
    Ok((encoding(&header)?, start))
}

fn encoding(Header { descr, fortran_order, shape }: &Header) -> Result<Encoding, Cause> {
    let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let known = DType::ALL.into_iter().find(|&dtype| type_code(dtype).as_deref() == Some(code));
    let Some(dtype) = known else {
        let (what, hint) = match code.chars().next() {
            Some('O') => (" (pickled Python objects)", ""),
            Some('V') => {
                (" (raw bytes)", "; NumPy saves bf16 and f8 so, but .safetensors keeps them")
            }
            Some('S' | 'U') => (" (text)", ""),
            Some('M' | 'm') => (" (dates or times)", ""),
            _ => ("", ""),
        };
        bail!("the dtype is {}{what}; expected {SUPPORTED}{hint}", quoted(descr));
    };
    let plain = Encoding::plain(dtype, shape)?;
    Ok(Encoding { column_major: *fortran_order, big_endian: descr.starts_with('>'), ..plain })
}

const SUPPORTED: &str = "bool, an integer, f16, f32, f64, c64 or c128";

/// NumPy's code for a dtype, without the byte order.
fn type_code(dtype: DType) -> Option<String> {
    let letter = match dtype.kind() {
        _ if matches!(dtype, DType::BF16 | DType::F8E4M3 | DType::F8E5M2) => return None,
        Kind::Bool => 'b',
        Kind::Unsigned => 'u',
        Kind::Signed => 'i',
        Kind::Float => 'f',
        Kind::Complex => 'c',
    };
    Some(format!("{letter}{}", dtype.size()))
}

/// Writes a tensor of a dtype that NumPy has.
pub(super) fn write(out: &mut impl Write, view: &View) -> Result<(), Cause> {
    let order = if view.dtype().size() == 1 { '|' } else { '<' };
    let code = type_code(view.dtype()).expect("the destination checks the dtype");
    let descr = format!("{order}{code}");
    write_header(out, &Header { descr, fortran_order: false, shape: view.shape().to_vec() })?;
    write_elements(out, view)
}

fn write_header(out: &mut impl Write, header: &Header) -> io::Result<()> {
    const BEFORE: usize = MAGIC.len() + 4;
    let text = header.to_string();
    let width = (BEFORE + text.len() + 1).next_multiple_of(ALIGNMENT) - BEFORE - 1;
    let length = u16::try_from(width + 1).expect("64 sizes take under 2000 characters");
    let text = format!("{text:width$}\n");
    out.write_all(&[MAGIC, &[1, 0], &length.to_le_bytes(), text.as_bytes()].concat())
}
