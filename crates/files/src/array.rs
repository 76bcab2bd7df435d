//! A tensor that has been read, and how its elements lie in a file.

use std::fmt;

use samebits::{DType, Shape, View};

use crate::bytes::Bytes;
use crate::error::{Cause, bail, ensure};

/// How a file stores one tensor's elements.
pub(crate) struct Encoding {
    pub dtype: DType,
    pub shape: Shape,
    pub column_major: bool,
    pub big_endian: bool,
}

impl Encoding {
    /// Little-endian elements in row-major order.
    pub fn plain(dtype: DType, shape: &[usize]) -> Result<Self, Cause> {
        Ok(Self { dtype, shape: Shape::new(shape)?, column_major: false, big_endian: false })
    }

    /// Checks that the elements fill exactly `bytes`.
    pub fn expect_size(&self, bytes: u64) -> Result<(), Cause> {
        let Self { dtype, shape, .. } = self;
        let needed = shape.elements() as u128 * dtype.size() as u128;
        let fault = if needed > bytes.into() { "cut short" } else { "too long" };
        ensure!(
            needed == bytes.into(),
            "the data is {fault}: expected {needed} bytes for {dtype} of shape {shape}, but there \
             are {bytes}"
        );
        Ok(())
    }
}

/// A tensor read from a file. It shares the file's mapping, unless it had to be inflated or have
/// its bytes swapped, and it may outlive the [`TensorFile`](crate::TensorFile).
pub struct Array {
    /// Little-endian, and exactly as many as the shape needs.
    data: Bytes,
    dtype: DType,
    shape: Shape,
    column_major: bool,
}

impl Array {
    pub(crate) fn decode(encoding: Encoding, data: Bytes) -> Result<Self, Cause> {
        encoding.expect_size(data.len() as u64)?;
        let Encoding { dtype, shape, column_major, big_endian } = encoding;
        let data = match dtype.component().size() {
            2 if big_endian => swapped::<2>(&data)?,
            4 if big_endian => swapped::<4>(&data)?,
            8 if big_endian => swapped::<8>(&data)?,
            _ => data,
        };
        Ok(Self { data, dtype, shape, column_major })
    }

    /// The tensor as an input to ops.
    pub fn view(&self) -> View<'_> {
        let view = if self.column_major {
            let sizes: Vec<_> = self.shape.iter().rev().copied().collect();
            let axes: Vec<_> = (0..sizes.len()).rev().collect();
            View::from_bytes(&self.data, self.dtype, &sizes).and_then(|view| view.permute(&axes))
        } else {
            View::from_bytes(&self.data, self.dtype, &self.shape)
        };
        view.expect("decoding checks that the data fills the shape")
    }
}

/// A copy of `data` with each `WIDTH` bytes reversed.
fn swapped<const WIDTH: usize>(data: &[u8]) -> Result<Bytes, Cause> {
    let (words, _) = data.as_chunks::<WIDTH>();
    let mut copy = Vec::new();
    if copy.try_reserve_exact(words.len()).is_err() {
        bail!("cannot allocate {} bytes for a little-endian copy", data.len());
    }
    copy.extend(
        words
            .iter()
            .map(|word| -> [u8; WIDTH] { std::array::from_fn(|byte| word[WIDTH - 1 - byte]) }),
    );
    Ok(Bytes::new(copy.into_flattened()))
}

impl<'a> From<&'a Array> for View<'a> {
    fn from(array: &'a Array) -> Self {
        array.view()
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
