//! Fingerprints of tensors.

mod cpu;
mod gpu;
mod spec;

use std::fmt;
use std::str::FromStr;

use crate::error::bail;
use crate::gpu::Gpu;
use crate::{Context, Error, Result, View};

/// 128 bits that stand for a tensor's dtype, shape and elements. It prints as 32 hex digits.
///
/// Fingerprints compare within one [`NUMERICS_VERSION`](crate::NUMERICS_VERSION). They tell
/// accidents apart, and are no defence against someone who sets out to forge one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub u128);

/// The fingerprint of a tensor of any dtype. Strides do not enter it, and all NaNs count as one.
///
/// ```
/// use samebits::fingerprint;
///
/// assert_ne!(fingerprint(&[1.0f32, 2.0])?, fingerprint(&[2.0f32, 1.0])?);
/// assert_eq!(fingerprint(&[f32::NAN])?, fingerprint(&[-f32::NAN])?);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn fingerprint<'a>(x: impl Into<View<'a>>) -> Result<Fingerprint> {
    let input = x.into();
    Context::enter("fingerprint", input.place(), |cx| {
        let digest = match cx.is_reference() {
            _ if cx.is_on_gpu() => Gpu::run(cx, |gpu| gpu::digest(gpu, &(&input).into()))?,
            true => spec::digest(&input),
            false => cpu::digest(cx, &input),
        };
        Ok(Fingerprint(digest.finish(input.dtype(), input.shape().iter().map(|&size| size as u64))))
    })
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:032x}", self.0))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Fingerprint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match u128::from_str_radix(text, 16) {
            Ok(bits) if text.len() == 32 && !text.starts_with('+') => Ok(Self(bits)),
            _ => bail!(Value, "{text:?} is not a fingerprint; expected 32 hex digits"),
        }
    }
}
