//! Seeded inputs. Only integer and IEEE arithmetic goes into them, so they are the same everywhere.

use samebits_math::narrow::{f32_to_bf16, f32_to_f16};
use samebits_math::rounding::pow2;

use crate::tensor::{Bytes, Geometry};
use crate::{Context, DType, Place, Result, Tensor, View};

/// A word that looks random (SplitMix64).
fn random(seed: u64, index: usize) -> u64 {
    let mut state = (seed << 40).wrapping_add(index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}

/// What a tensor holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Values {
    /// A bell curve with a deviation of about 2.
    #[default]
    Bell,
    /// The same, and in one of so many places a last bit or so more.
    Nudged(u64),
    /// The bell curve, 20 times as wide, so that softmax underflows.
    Peaked,
    /// The bell curve, with infinities, NaN, zeros and subnormals in one of so many places.
    Special(u64),
    /// Multiples of the least subnormal.
    Subnormal,
    /// Small integers, so that ties are common.
    Ties,
    /// From 0 to 1, and a quarter of them 0.
    Unit,
    /// Close to 1 or -1.
    NearOne,
    /// Rows of `width` in threes: huge, small, and the huge one negated.
    Cancelling { width: usize },
    /// Rows of `width` in fives: two of any size, a tiny one, and the first two negated.
    Scattered { width: usize },
    /// Any bits.
    Bits,
    /// Integers below a bound.
    Below(usize),
    /// Integers below a bound, and -100 in one of three places.
    SomeIgnored(usize),
    /// Integers below a bound, half of them 0 and most of the rest small.
    Skewed(usize),
    /// Integers below a bound, in equal runs of `run`.
    Runs { bound: usize, run: usize },
    /// Each of `0..bound` in turn, for a run of `run`.
    Ascending { bound: usize, run: usize },
}

impl Values {
    fn real(self, dtype: DType, seed: u64, index: usize) -> f64 {
        let word = random(seed, index);
        let uniform = |word: u64| (word >> 11) as f64 * pow2(-53);
        let bell = |word: u64| {
            let sum = uniform(word) + uniform(word.rotate_left(21)) + uniform(word.rotate_left(42));
            (sum - 1.5) * 4.0
        };
        let (range, least) = match dtype.component() {
            DType::F16 => (12, pow2(-24)),
            DType::BF16 => (110, f32::from_bits(1 << 16).into()),
            DType::F32 => (110, f32::from_bits(1).into()),
            _ => (1000, f64::from_bits(1)),
        };
        let earlier = |rows: usize, width: usize| random(seed, index - rows * width);
        let any_size = |word: u64| bell(word) * pow2((word % (2 * range)) as i32 - range as i32);
        let below = |word: u64, bound: usize| (word % bound as u64) as f64;
        match self {
            Self::Nudged(rarity) if word.is_multiple_of(rarity) => {
                bell(word) * (1.0 + pow2(2 - dtype.precision() as i32))
            }
            Self::Special(rarity) if word.is_multiple_of(rarity) => {
                let infinity = f64::INFINITY;
                [-infinity, -infinity, -infinity, infinity, f64::NAN, 0.0, -0.0, least]
                    [(word >> 61) as usize]
            }
            Self::Bell | Self::Nudged(_) | Self::Special(_) | Self::Bits => bell(word),
            Self::Peaked => bell(word) * 20.0,
            Self::Subnormal => (below(word, 200) - 100.0) * least,
            Self::Ties => below(word, 5) - 2.0,
            Self::Unit => uniform(word) * below(word, 4).min(1.0),
            Self::NearOne => (1.0 + bell(word) / 64.0) * (below(word, 2) * 2.0 - 1.0),
            Self::Cancelling { width } => match index / width % 3 {
                0 => bell(word) * pow2(range.min(45) as i32),
                1 => bell(word),
                _ => -bell(earlier(2, width)) * pow2(range.min(45) as i32),
            },
            Self::Scattered { width } => match index / width % 5 {
                0 | 1 => any_size(word),
                2 => bell(word) * pow2(-(range as i32)),
                _ => -any_size(earlier(3, width)),
            },
            Self::SomeIgnored(_) if (word >> 32).is_multiple_of(3) => -100.0,
            Self::Below(bound) | Self::SomeIgnored(bound) => below(word, bound),
            Self::Skewed(bound) => {
                ((word % bound as u64) >> (word >> 61) >> (63 * (word >> 60 & 1))) as f64
            }
            Self::Runs { bound, run } => below(random(seed, index / run), bound),
            Self::Ascending { bound, run } => (index / run % bound) as f64,
        }
    }

    fn bits(self, dtype: DType, seed: u64, index: usize) -> u128 {
        if let Self::Bits = self {
            return u128::from(random(seed, index)) | u128::from(random(!seed, index)) << 64;
        }
        let real = self.real(dtype, seed, index);
        match dtype {
            _ if real.is_nan() => u128::MAX,
            DType::F16 => f32_to_f16(real as f32).into(),
            DType::BF16 => f32_to_bf16(real as f32).into(),
            DType::F32 | DType::C64 => (real as f32).to_bits().into(),
            DType::F64 | DType::C128 => real.to_bits().into(),
            _ => real as i64 as u128,
        }
    }
}

/// How a tensor lies in memory.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Order {
    #[default]
    RowMajor,
    ColumnMajor,
    /// Row-major, but with axis 1 fastest.
    ChannelsLast,
    /// Every other element of the last axis.
    Stepped,
    /// Every axis backwards.
    Reversed,
    /// One byte off alignment; on a GPU, one element.
    Unaligned,
    /// One row, repeated along the first axis.
    Repeated,
}

/// A seeded tensor and the memory behind it.
pub(super) struct Input {
    memory: Tensor,
    skipped_bytes: usize,
    geometry: Geometry,
}

impl Input {
    pub fn new(
        place: Place,
        dtype: DType,
        shape: &[usize],
        values: Values,
        order: Order,
        seed: u64,
    ) -> Result<Self> {
        const CHUNK: usize = 64 << 10;
        let mut axes: Vec<_> = (0..shape.len()).rev().collect();
        match order {
            Order::ColumnMajor => axes.reverse(),
            Order::ChannelsLast => axes[..shape.len() - 1].rotate_right(1),
            Order::Repeated => drop(axes.pop()),
            _ => {}
        }
        let (mut strides, mut elements) =
            (vec![0; shape.len()], if let Order::Stepped = order { 2 } else { 1 });
        for axis in axes {
            strides[axis] =
                if let Order::Reversed = order { -(elements as isize) } else { elements as isize };
            elements *= shape[axis];
        }
        let (size, is_unaligned) = (dtype.size(), matches!(order, Order::Unaligned));
        let (skipped_bytes, skipped) = match place {
            Place::Cpu => (is_unaligned.into(), 0),
            _ => (0, is_unaligned.into()),
        };
        let offset = if let Order::Reversed = order { elements.saturating_sub(1) } else { skipped };
        let geometry =
            Geometry::within((skipped + elements) * size, dtype, shape, &strides, offset)?;

        let start = skipped_bytes + skipped * size;
        let mut memory = Tensor::zeros(DType::U8, &[start + elements * size])?;
        let chunks = memory.as_bytes_mut()?[start..].chunks_mut(CHUNK * size).enumerate();
        Context::enter("cases", Place::Cpu, |cx| {
            cx.for_parts(chunks, |(chunk, bytes)| {
                for (index, element) in (chunk * CHUNK..).zip(bytes.chunks_exact_mut(size)) {
                    element.copy_from_slice(&values.bits(dtype, seed, index).to_le_bytes()[..size]);
                }
            });
            Ok(())
        })?;
        let memory = if place == Place::Cpu { memory } else { memory.to_place(place)? };
        Ok(Self { memory, skipped_bytes, geometry })
    }

    /// A row-major tensor in the same place.
    pub fn beside(&self, dtype: DType, shape: &[usize], values: Values, seed: u64) -> Result<Self> {
        Self::new(self.memory.place(), dtype, shape, values, Order::RowMajor, seed)
    }

    pub fn view(&self) -> View<'_> {
        let data = match self.memory.bytes() {
            Bytes::Host(bytes) => Bytes::Host(&bytes[self.skipped_bytes..]),
            on_device => on_device,
        };
        View { data, geometry: self.geometry.clone() }
    }

    pub fn bytes(&self) -> usize {
        self.geometry.shape.elements() * self.geometry.dtype.size()
    }
}
