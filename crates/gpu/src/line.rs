//! Evenly spaced elements of any dtype, read and written four at a time.

use core::array::from_fn;

use samebits_math::narrow::{bf16_to_f32, f32_to_bf16};
use samebits_math::{DType, Float, Kind};

use crate::memory::{Pair, Wide};
use crate::thread::machine::{f16_to_f32, f32_to_f16};
use crate::{Buffer, Plain};

/// A type that kernels compute in: `f32` for itself and both 16-bit floats, `f64` for itself, and
/// `i64` for integers and bools.
pub(crate) trait Element: Plain + Default {
    /// The base-2 logarithm of the bytes in an element of `line`, as a constant where it is one.
    fn shift(line: &Line) -> u32;
    /// Calls `work` with lines whose elements are of one size. A loop in it is compiled for each size
    /// that matters, and so has no branch around its loads.
    fn sized<const L: usize>(lines: [Line; L], mut work: impl FnMut([Line; L])) {
        work(lines);
    }

    fn decode<const N: usize>(line: &Line, bits: [u64; N]) -> [Self; N];
    fn encode<const N: usize>(line: &Line, values: [Self; N]) -> [u64; N];
    /// The value times a weight.
    fn times(self, weight: Self) -> Self;
}

/// An [`Element`] that is a float.
pub(crate) trait Real: Element + Float {}

impl<C: Element + Float> Real for C {}

impl Element for f32 {
    fn shift(line: &Line) -> u32 {
        if line.shift == 2 { 2 } else { 1 }
    }

    fn sized<const L: usize>(lines: [Line; L], mut work: impl FnMut([Line; L])) {
        let with = |shift| lines.map(|line| Line { shift, ..line });
        if lines[0].shift == 2 { work(with(2)) } else { work(with(1)) }
    }

    fn decode<const N: usize>(line: &Line, bits: [u64; N]) -> [Self; N] {
        match line.dtype {
            _ if line.shift == 2 => bits.map(Self::from_raw),
            DType::BF16 => bits.map(|bits| bf16_to_f32(bits as u16)),
            _ => bits.map(|bits| f16_to_f32(bits as u16)),
        }
    }

    fn encode<const N: usize>(line: &Line, values: [Self; N]) -> [u64; N] {
        match line.dtype {
            _ if line.shift == 2 => values.map(Self::to_raw),
            DType::BF16 => values.map(|value| f32_to_bf16(value).into()),
            _ => values.map(|value| f32_to_f16(value).into()),
        }
    }

    fn times(self, weight: Self) -> Self {
        self * weight
    }
}

impl Element for f64 {
    fn shift(_: &Line) -> u32 {
        3
    }

    fn decode<const N: usize>(_: &Line, bits: [u64; N]) -> [Self; N] {
        bits.map(Self::from_bits)
    }

    fn encode<const N: usize>(_: &Line, values: [Self; N]) -> [u64; N] {
        values.map(Self::to_bits)
    }

    fn times(self, weight: Self) -> Self {
        self * weight
    }
}

impl Element for i64 {
    fn shift(line: &Line) -> u32 {
        line.shift.into()
    }

    fn decode<const N: usize>(line: &Line, bits: [u64; N]) -> [Self; N] {
        match line.dtype {
            DType::Bool => bits.map(|bits| (bits != 0).into()),
            _ => bits.map(|bits| (bits as Self) << line.sign_shift >> line.sign_shift),
        }
    }

    fn encode<const N: usize>(_: &Line, values: [Self; N]) -> [u64; N] {
        values.map(|value| value as u64)
    }

    fn times(self, weight: Self) -> Self {
        self.wrapping_mul(weight)
    }
}

/// Four neighbouring places in a line, some of which may lie beyond its ends.
#[derive(Clone, Copy)]
pub(crate) struct Quad {
    pub first: i64,
    /// One bit for each place that is within the line.
    within: u32,
    /// Whether it is known to be whole, and one aligned piece of memory in each line that it is used on.
    is_piece: bool,
}

impl Quad {
    /// The places from `first`, which is at least -3, of a line of `length`.
    pub fn new(first: i64, length: u64) -> Self {
        let (skipped, end) = ((-first).max(0) as u32, (length as i64 - first).clamp(0, 4) as u32);
        Self { first, within: ((1 << end) - 1) >> skipped << skipped, is_piece: false }
    }

    /// A quad for which [`Line::has_piece`] holds.
    pub fn piece(first: i64) -> Self {
        Self { first, within: 15, is_piece: true }
    }

    pub fn is_whole(self) -> bool {
        self.within == 15
    }

    fn has(self, place: usize) -> bool {
        self.within >> place & 1 == 1
    }

    /// `values`, with `filler` in the places that are not within the line.
    pub fn padded<T: Copy>(self, values: [T; 4], filler: T) -> [T; 4] {
        match self.is_whole() {
            true => values,
            false => from_fn(|place| if self.has(place) { values[place] } else { filler }),
        }
    }
}

/// The words of a piece as they were loaded. Nothing looks at them until they are unpacked, so that
/// a thread can have several loads under way.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fetched([u64; 4]);

/// Evenly spaced elements of a buffer. The default is absent.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Line {
    pub(crate) buffer: Buffer<u8>,
    /// The index in the buffer of the first element.
    origin: i64,
    stride: i64,
    pub(crate) dtype: DType,
    shift: u8,
    /// The bits of an `i64` above a signed element; zero for any other.
    sign_shift: u8,
}

impl Default for Line {
    fn default() -> Self {
        Self::new(Buffer::default(), DType::F32, 0, 0)
    }
}

impl Line {
    /// Elements `origin`, `origin + stride` and so on of `buffer`.
    pub fn new(buffer: Buffer<u8>, dtype: DType, origin: i64, stride: i64) -> Self {
        let sign_shift = if dtype.kind() == Kind::Signed { 64 - 8 * dtype.size() as u8 } else { 0 };
        Self { buffer, origin, stride, dtype, shift: dtype.size().ilog2() as u8, sign_shift }
    }

    pub(crate) fn is_present(&self) -> bool {
        self.buffer.is_present()
    }

    /// The base-2 logarithm of the bytes in an element.
    pub(crate) fn shift(&self) -> u32 {
        self.shift.into()
    }

    /// The byte in the buffer at which the first element starts.
    pub(crate) fn first_byte(&self) -> u64 {
        self.start(0, self.shift())
    }

    pub(crate) fn stride(&self) -> i64 {
        self.stride
    }

    pub(crate) fn with_stride(self, stride: i64) -> Self {
        Self { stride, ..self }
    }

    /// The line that starts `offset` elements of the buffer further on.
    pub(crate) fn moved(self, offset: i64) -> Self {
        Self { origin: self.origin + offset, ..self }
    }

    /// The byte in the buffer at which element `index` starts.
    pub(crate) fn start(&self, index: i64, shift: u32) -> u64 {
        ((self.origin + index * self.stride) << shift) as u64
    }

    /// How many elements come before the first that starts an aligned piece.
    pub(crate) fn head<E: Element>(&self) -> i64 {
        if self.stride == 1 {
            -((self.buffer.address() >> E::shift(self)) as i64 + self.origin) & 3
        } else {
            0
        }
    }

    /// Whether four elements from `first` on would be one aligned piece of memory.
    pub(crate) fn has_piece<E: Element>(&self, first: i64) -> bool {
        self.stride == 1 && E::shift(self) > 0 && first & 3 == self.head::<E>()
    }

    fn is_piece<E: Element>(&self, quad: Quad) -> bool {
        quad.is_piece || quad.is_whole() && self.has_piece::<E>(quad.first)
    }

    /// The bits of an element of any size.
    #[track_caller]
    pub(crate) fn bits(&self, index: i64) -> u128 {
        match self.shift.into() {
            4 => {
                let [low, high] = self.buffer.read::<[u64; 2]>(self.start(index, 4));
                u128::from(low) | u128::from(high) << 64
            }
            shift => self.read(index, shift).into(),
        }
    }

    #[track_caller]
    fn read(&self, index: i64, shift: u32) -> u64 {
        let start = self.start(index, shift);
        match shift {
            0 => self.buffer.read::<u8>(start).into(),
            1 => self.buffer.read::<u16>(start).into(),
            2 => self.buffer.read::<u32>(start).into(),
            _ => self.buffer.read(start),
        }
    }

    #[track_caller]
    fn write(&self, index: i64, shift: u32, bits: u64) {
        let start = self.start(index, shift);
        match shift {
            0 => self.buffer.write(start, bits as u8),
            1 => self.buffer.write(start, bits as u16),
            2 => self.buffer.write(start, bits as u32),
            _ => self.buffer.write(start, bits),
        }
    }

    #[track_caller]
    pub(crate) fn set_bits(&self, index: i64, bits: u64) {
        self.write(index, self.shift.into(), bits);
    }

    #[track_caller]
    pub(crate) fn get<E: Element>(&self, index: u64) -> E {
        E::decode(self, [self.read(index as i64, E::shift(self))])[0]
    }

    /// An element, or `default` if the line is absent.
    #[track_caller]
    pub(crate) fn get_or<E: Element>(&self, index: u64, default: E) -> E {
        if self.is_present() { self.get(index) } else { default }
    }

    #[track_caller]
    pub(crate) fn set<E: Element>(&self, index: u64, value: E) {
        self.write(index as i64, E::shift(self), E::encode(self, [value])[0]);
    }

    /// Starts to load the piece from `first` on.
    pub(crate) fn fetch<E: Element>(&self, first: i64) -> Fetched {
        let start = |shift: u32| ((self.origin + first) << shift) as u64;
        Fetched(match E::shift(self) {
            1 => {
                let Pair([low, high]) = self.buffer.read(start(1));
                [low.into(), high.into(), 0, 0]
            }
            2 => self.buffer.read_wide(start(2)).0.map(u64::from),
            _ => {
                let [[a, b], [c, d]] =
                    [0, 16].map(|half| self.buffer.read_wide(start(3) + half).halves());
                [a, b, c, d]
            }
        })
    }

    pub(crate) fn unpack<E: Element>(&self, Fetched(words): Fetched) -> [E; 4] {
        let halves = || from_fn(|place| words[place / 2] >> (16 * (place % 2)) & 0xffff);
        E::decode(self, if E::shift(self) == 1 { halves() } else { words })
    }

    /// The values of a quad. Places that are not within the line hold zero.
    pub(crate) fn load<E: Element>(&self, quad: Quad) -> [E; 4] {
        if self.is_piece::<E>(quad) {
            return self.unpack(self.fetch::<E>(quad.first));
        }
        let read = |place| self.read(quad.first + place as i64, E::shift(self));
        E::decode(self, from_fn(|place| if quad.has(place) { read(place) } else { 0 }))
    }

    /// Sets the places of a quad that are within the line.
    pub(crate) fn store<E: Element>(&self, quad: Quad, values: [E; 4]) {
        let bits @ [a, b, c, d] = E::encode(self, values);
        let start = |shift: u32| ((self.origin + quad.first) << shift) as u64;
        let pack = |low: u64, high: u64| (low & 0xffff | high << 16) as u32;
        match E::shift(self) {
            shift if !self.is_piece::<E>(quad) => {
                for (place, bits) in bits.into_iter().enumerate() {
                    if quad.has(place) {
                        self.write(quad.first + place as i64, shift, bits);
                    }
                }
            }
            1 => self.buffer.write(start(1), Pair([pack(a, b), pack(c, d)])),
            2 => self.buffer.write(start(2), Wide(bits.map(|bits| bits as u32))),
            _ => self.buffer.write(start(3), [[a, b], [c, d]].map(Wide::from_halves)),
        }
    }
}

/// Evenly spaced lines. The default is absent.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Table {
    /// The first row.
    pub first: Line,
    /// The elements from one row to the next.
    pub pitch: i64,
}

impl Table {
    pub(crate) fn row(&self, index: u64) -> Line {
        self.first.moved(index as i64 * self.pitch)
    }
}
