//! Comparisons on the CPU.

use std::cmp::Reverse;

use bytemuck::try_cast_slice;
use samebits_math::Lanes;
use samebits_math::compare::{FloatTest, Screen, Summary, Test};
use samebits_math::value::real;

use super::{Comparison, Findings};
use crate::cpu::panel::{Flat, Lines, Panel, Staged, Tile, for_vectors};
use crate::cpu::simd::{Backend, Compute, MAX_LANES, Register, Vector, dispatch, prefetch};
use crate::cpu::{Scratch, Variant};
use crate::tensor::{PerAxis, bits};
use crate::{Context, DType, Kind, View};

/// The elements that are summarised at a time. Pieces with the same bytes are skipped.
const PIECE: usize = 2048;

pub(super) fn compare(cx: &Context, test: Test, pair: [&View; 2]) -> Findings {
    // Only the positions of mismatches depend on the order, so they alone need a transposition.
    if let Some([actual, expected]) = in_memory_order(pair) {
        let findings = row_major(cx, test, [&actual, &expected]);
        if findings.summary.mismatches == 0 {
            return findings;
        }
    }
    row_major(cx, test, pair)
}

/// Both with their axes from slowest to fastest, if they agree on that order and are not in it.
fn in_memory_order<'a>([actual, expected]: [&View<'a>; 2]) -> Option<[View<'a>; 2]> {
    let strides = actual.strides();
    if actual.contiguous_bytes().is_some() || strides != expected.strides() {
        return None;
    }
    let mut axes: PerAxis<usize> = (0..strides.len()).collect();
    axes.sort_by_key(|&axis| Reverse(strides[axis].unsigned_abs()));
    if axes.is_sorted() || strides.contains(&0) {
        return None;
    }
    Some([actual.permute(&axes).ok()?, expected.permute(&axes).ok()?])
}

fn row_major(cx: &Context, test: Test, pair: [&View; 2]) -> Findings {
    let (dtypes, [actual, expected]) = (pair.map(View::dtype), pair.map(Flat::new));
    let step = |findings: &mut Findings, tile: &Tile| {
        let (a, b) = (actual.read(cx, tile.columns()), expected.read(cx, tile.columns()));
        let pieces = a
            .values()
            .chunks(PIECE * dtypes[0].size())
            .zip(b.values().chunks(PIECE * dtypes[1].size()));
        for (start, (a, b)) in tile.columns().step_by(PIECE).zip(pieces) {
            let piece = Piece { cx, test, dtypes, bytes: [a, b], known: findings.summary };
            let summary = piece.summary();
            findings.summary = findings.summary.merge(summary);
            // A thread's stretches ascend, so the first mismatches that it meets are its lowest.
            let wanted =
                (Comparison::MAX_SAMPLES - findings.first.len()).min(summary.mismatches as usize);
            let failing =
                (start..).zip(piece.verdicts()).filter(|(_, verdict)| verdict.mismatches > 0);
            findings.first.extend(failing.map(|(position, _)| position).take(wanted));
        }
    };
    let merge = |mut findings: Findings, other: Findings| {
        findings.first.extend(other.first);
        findings.first.sort_unstable();
        findings.first.truncate(Comparison::MAX_SAMPLES);
        Findings { summary: findings.summary.merge(other.summary), ..findings }
    };
    Flat::fold(cx, &[&actual, &expected], Findings::default, step, merge)
}

/// Some elements of each tensor.
struct Piece<'a> {
    cx: &'a Context,
    test: Test,
    dtypes: [DType; 2],
    bytes: [&'a [u8]; 2],
    /// What earlier pieces found. The summary of this one may leave out errors below those.
    known: Summary,
}

impl Piece<'_> {
    fn same_dtype(&self) -> bool {
        self.dtypes[0] == self.dtypes[1]
    }

    fn verdicts(&self) -> impl Iterator<Item = Summary> {
        let [a, b] =
            [0, 1].map(|side| self.bytes[side].chunks_exact(self.dtypes[side].size()).map(bits));
        a.zip(b).map(|(a, b)| match self.same_dtype() && a == b {
            true => Summary::default(),
            false => self.test.elements(self.dtypes, [a, b]),
        })
    }

    fn summary(&self) -> Summary {
        if self.same_dtype() && self.bytes[0] == self.bytes[1] {
            self.cx.note(Variant::CompareEqualBytes);
            return Summary::default();
        }
        let fits_single = |dtype: &DType| dtype.precision() <= DType::F32.precision();
        let vectorised = if self.dtypes.iter().all(fits_single) {
            self.in_lanes::<f32>()
        } else {
            self.in_lanes::<f64>()
        };
        self.cx.note(if vectorised.is_some() {
            Variant::CompareInLanes
        } else {
            Variant::CompareOneByOne
        });
        vectorised.unwrap_or_else(|| self.verdicts().fold(Summary::default(), Summary::merge))
    }

    /// The summary, if every element is exact in `C`.
    fn in_lanes<C: Compute>(&self) -> Option<Summary> {
        let (cx, same_floats) =
            (self.cx, self.same_dtype() && self.dtypes[0].kind() == Kind::Float);
        let values = [
            widen::<C>(cx, self.dtypes[0], self.bytes[0])?,
            widen(cx, self.dtypes[1], self.bytes[1])?,
        ];
        let needs_shifting =
            same_floats && !matches!(self.dtypes[0], DType::BF16 | DType::F32 | DType::F64);
        let shifted =
            needs_shifting.then(|| self.bytes.map(|bytes| at_top::<C>(cx, self.dtypes[0], bytes)));
        let values = values.each_ref().map(Panel::values);
        let bits =
            shifted.as_ref().map_or(values, |shifted| shifted.each_ref().map(|bits| &bits[..]));
        // Integers are as many representable values apart as their difference.
        let test = match self.test {
            Test::Exact { ulps, .. } if !same_floats => {
                Test::Close { rtol: 0.0, atol: ulps.unwrap_or(0) as f64 }
            }
            test => test,
        };
        let mut summary = dispatch!(cx, simd => self.sweep(simd, test, values, bits));
        if !same_floats {
            summary.max_ulp =
                if self.same_dtype() { f64::from_bits(summary.max_abs) as u64 } else { 0 };
        }
        if !self.same_dtype() && matches!(self.test, Test::Exact { .. }) {
            let with_nan =
                values[0].iter().zip(values[1]).filter(|&(&a, &b)| !(a.is_eq(a) & b.is_eq(b)));
            (summary.mismatches, summary.nan_mismatches) =
                (values[0].len() as u64, with_nan.count() as u64);
        }
        Some(summary)
    }

    #[inline(always)]
    fn sweep<C: Compute, S: Backend>(
        &self,
        _: S,
        test: Test,
        values: [&[C]; 2],
        bits: [&[C]; 2],
    ) -> Summary {
        self.sweep_in::<C::Register<S>>(test, values, bits)
    }

    #[inline(always)]
    fn sweep_in<V: Register>(
        &self,
        test: Test,
        values: [&[V::Scalar]; 2],
        bits: [&[V::Scalar]; 2],
    ) -> Summary {
        let (length, sizes) = (values[0].len(), self.dtypes.map(DType::size));
        let [a, b, a_bits, b_bits] =
            [values[0], &values[1][..length], &bits[0][..length], &bits[1][..length]];
        let screen = Screen::<V>::new(test, self.known);
        let (mut test, mut by_nan, mut by_others) = (FloatTest::<V>::new(test, self.dtypes), 0, 0);
        for_vectors(
            0..length,
            V::LANES,
            #[inline(always)]
            |at, count| {
                prefetch(self.bytes[0].as_ptr().wrapping_add((PIECE + at) * sizes[0]));
                prefetch(self.bytes[1].as_ptr().wrapping_add((PIECE + at) * sizes[1]));
                let values = [V::read(a, at, count), V::read(b, at, count)];
                let bits = [V::read(a_bits, at, count), V::read(b_bits, at, count)];
                let failures = test.compare_bits(values, bits);
                by_others += V::set_lanes(failures.by_bits).count_ones();
                if V::set_lanes(screen.notable(values)) != 0 {
                    by_nan += V::set_lanes(failures.by_nan).count_ones();
                    by_others += V::Wide::set_lanes(test.compare_values(values)).count_ones();
                }
            },
        );
        Summary {
            mismatches: (by_nan + by_others).into(),
            nan_mismatches: by_nan.into(),
            max_ulp: largest_bits(test.max_ulp()),
            max_abs: largest_bits(test.max_abs),
            max_rel: largest_bits(test.max_rel()),
        }
    }
}

#[inline(always)]
fn largest_bits<V: Vector>(vector: V) -> u64 {
    let mut lanes = [V::Scalar::splat(0.0); MAX_LANES];
    vector.store(&mut lanes);
    lanes[..V::LANES].iter().fold(0, |most, &lane| most.max(samebits_math::Float::to_raw(lane)))
}

/// The values of real elements, if they and their differences are exact in `f64`.
fn widen<'a, C: Compute>(cx: &Context, dtype: DType, bytes: &'a [u8]) -> Option<Panel<'a, C>> {
    let length = bytes.len() / dtype.size();
    if let Some(values) = try_cast_slice(bytes).ok().filter(|_| dtype == C::DTYPE) {
        return Some(Panel::borrowed(Lines::new(values, 0, length)));
    }
    let mut values = Scratch::<C>::new(length);
    match dtype.kind() {
        Kind::Complex => return None,
        _ if dtype == C::DTYPE => bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes),
        _ if dtype.is_arithmetic() => C::convert_from(cx, dtype, bytes, &mut values),
        Kind::Float => dispatch!(cx, _ => match dtype {
            DType::F8E4M3 => map(bytes, &mut values, |byte| C::narrow(real(DType::F8E4M3, byte.into()))),
            _ => map(bytes, &mut values, |byte| C::narrow(real(DType::F8E5M2, byte.into()))),
        }),
        kind => {
            let mut integers = Scratch::new(length);
            i64::convert_from(cx, dtype, bytes, &mut integers);
            let offset = if kind == Kind::Signed { 1 << 51 } else { 0 };
            let spread = dispatch!(cx, _ => {
                map(&integers, &mut values, |integer| C::narrow(integer as f64));
                integers.iter().fold(0, |spread, integer| spread | integer.wrapping_add(offset))
            });
            (spread >> 52 == 0).then_some(())?;
        }
    }
    Some(Panel::owned(values, length))
}

/// The bits of each 8-bit or 16-bit element, at the top of a lane.
fn at_top<C: Compute>(cx: &Context, dtype: DType, bytes: &[u8]) -> Scratch<C> {
    let mut lanes = Scratch::new(bytes.len() / dtype.size());
    match dtype.size() {
        1 => {
            dispatch!(cx, _ => map(bytes, &mut lanes, |byte| C::from_raw(u64::from(byte) << (C::BITS - 8))))
        }
        _ => C::convert_from(cx, DType::BF16, bytes, &mut lanes),
    }
    lanes
}

#[inline(always)]
fn map<T: Copy, U>(from: &[T], to: &mut [U], convert: impl Fn(T) -> U) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = convert(from);
    }
}
