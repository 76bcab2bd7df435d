//! Checking labels, ids and indices.

use std::ops::Range;
use std::sync::OnceLock;

use samebits_gpu::kernels::{CENSUS, census};

use super::copy::as_column;
use crate::cpu::panel::{Matrix, Panel};
use crate::cpu::simd::dispatch;
use crate::error::ensure;
use crate::gpu::{Gpu, Operand, Walk};
use crate::{Context, Kind, Result, View};

/// An integer tensor, read as `i64` a chunk at a time. A `u64` of 2^63 or more reads as negative,
/// and so is out of range like any negative number.
pub(super) struct Indices<'a> {
    pub view: View<'a>,
    column: Matrix<'a>,
    /// With the bound and the ignored value that it was taken for.
    first_census: OnceLock<(usize, Option<i64>, Census)>,
}

/// What is known of some indices once they have all been read.
#[derive(Clone, Copy)]
pub(super) struct Census {
    /// How many are in range and are not ignored.
    pub counted: usize,
    /// The position of the first that is neither.
    pub stray: Option<usize>,
    /// One more than the largest, or zero if none is positive or zero.
    pub bound: usize,
    /// Whether none is less than the one before.
    pub ascends: bool,
}

impl<'a> Indices<'a> {
    const CHUNK: usize = 2048;
    /// The fewest elements that repay waking a thread.
    const GRAIN: usize = 128 << 10;

    pub fn new(cx: &Context, name: &str, view: View<'a>) -> Result<Self> {
        cx.expect_place(name, view.place())?;
        let dtype = view.dtype();
        ensure!(dtype.is_integer(), DType, "{name} is {dtype}; expected an integer dtype");
        Ok(Self { column: as_column(&view), view, first_census: OnceLock::new() })
    }

    pub fn len(&self) -> usize {
        self.column.rows()
    }

    /// `value`, unless no element can equal it without having wrapped around.
    pub fn representable(&self, value: i64) -> Option<i64> {
        (value >= 0 || self.view.dtype().kind() == Kind::Signed).then_some(value)
    }

    pub fn load(&self, cx: &Context, range: Range<usize>) -> Panel<'a, i64> {
        self.column.load_column(cx, range)
    }

    /// Calls `visit` with each chunk of `range` and the position of its first element.
    #[inline(always)]
    pub fn for_chunks(
        &self,
        cx: &Context,
        range: Range<usize>,
        mut visit: impl FnMut(usize, &[i64]),
    ) {
        for start in range.clone().step_by(Self::CHUNK) {
            visit(start, self.load(cx, start..range.end.min(start + Self::CHUNK)).values());
        }
    }

    /// Has each thread fold some chunks into a state of its own.
    pub fn fold<S: Send>(
        &self,
        cx: &Context,
        start: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, usize, &[i64]) + Sync,
        merge: impl Fn(S, S) -> S,
    ) -> S {
        let visit =
            |state: &mut S, range| self.for_chunks(cx, range, |at, chunk| step(state, at, chunk));
        cx.fold_ranges(self.len(), Self::GRAIN, start, visit, merge)
    }

    /// One more than the largest element, or zero if none is positive or zero.
    pub fn bound(&self, cx: &Context) -> Result<usize> {
        if cx.is_on_gpu() {
            return Gpu::run(cx, |gpu| Ok(self.census_on(gpu, i64::MAX as usize, None)?.bound));
        }
        let step = |most: &mut i64, _, chunk: &[i64]| {
            *most = dispatch!(cx, _ => chunk.iter().fold(*most, #[inline(always)] |most, &id| most.max(id)));
        };
        Ok((self.fold(cx, || -1, step, i64::max) as usize).wrapping_add(1))
    }

    /// How many elements lie in `0..bound` and are not `ignored`. If one is neither in that range nor
    /// `ignored`, the error is what `complain` makes of the first one's value and position.
    pub fn check(
        &self,
        cx: &Context,
        bound: usize,
        ignored: Option<i64>,
        complain: impl FnOnce(String) -> Result<usize>,
    ) -> Result<usize> {
        let (counted, stray) = match cx.is_on_gpu() {
            true => Gpu::run(cx, |gpu| self.census_on(gpu, bound, ignored))
                .map(|found| (found.counted, found.stray))?,
            false => self.count(cx, bound, ignored),
        };
        let Some(position) = stray else { return Ok(counted) };
        let (value, shape) =
            (self.view.read_value(cx, position)?.of(self.view.dtype()), self.view.shape());
        complain(match shape.rank() {
            0 | 1 => format!("{value} at row {position}"),
            _ => format!("{value} at row {:?}", shape.coordinates(position)),
        })
    }

    /// Reads them all on a GPU and waits for what that finds, unless the first census still holds.
    pub fn census_on(&self, gpu: &Gpu, bound: usize, ignored: Option<i64>) -> Result<Census> {
        if let Some(&(first_bound, first_ignored, found)) = self.first_census.get()
            && first_ignored == ignored
            && (first_bound == bound || found.bound <= first_bound.min(bound))
        {
            return Ok(found);
        }
        let found = self.take_census(gpu, bound, ignored)?;
        self.first_census.get_or_init(|| (bound, ignored, found));
        Ok(found)
    }

    fn take_census(&self, gpu: &Gpu, bound: usize, ignored: Option<i64>) -> Result<Census> {
        let values = Operand::from(&self.view);
        let walk = Walk::logical([Some(&values)], |_| true);
        let (axes, count, is_ignoring) = (walk.axes()?, walk.count(), ignored.is_some());
        let (values, bound, ignored) = (values.line(1), bound as u64, ignored.unwrap_or(0));
        let [counted, stray, bound, descends] = gpu.record(census::BLANK, |record| {
            let job = census::Census { axes, values, count, bound, ignored, is_ignoring, record };
            gpu.launch(&CENSUS[0], gpu.grid(count), job)
        })?;
        let stray = (stray != u64::MAX).then_some(stray as usize);
        Ok(Census {
            counted: counted as usize,
            stray,
            bound: bound as usize,
            ascends: descends == 0,
        })
    }

    /// [`Census::counted`] and [`Census::stray`], on the CPU.
    fn count(&self, cx: &Context, bound: usize, ignored: Option<i64>) -> (usize, Option<usize>) {
        #[inline(always)]
        fn count(chunk: &[i64], bound: usize, (ignoring, ignored): (bool, i64)) -> (usize, usize) {
            let (mut valid, mut skipped) = (0, 0);
            for &index in chunk {
                let skip = ignoring & (index == ignored);
                valid += usize::from(!skip & ((index as usize) < bound));
                skipped += usize::from(skip);
            }
            (valid, skipped)
        }
        let step = |(counted, stray): &mut (usize, usize), start: usize, chunk: &[i64]| {
            let ignoring = (ignored.is_some(), ignored.unwrap_or(0));
            let (valid, skipped) = dispatch!(cx, _ => count(chunk, bound, ignoring));
            *counted += valid;
            if valid + skipped < chunk.len() && start < *stray {
                let is_stray = |&index: &i64| index as usize >= bound && Some(index) != ignored;
                *stray = start + chunk.iter().take_while(|index| !is_stray(index)).count();
            }
        };
        let (counted, stray) =
            self.fold(cx, || (0, usize::MAX), step, |a, b| (a.0 + b.0, a.1.min(b.1)));
        (counted, (stray != usize::MAX).then_some(stray))
    }
}

/// Describes `0..bound` for an error message.
pub(super) fn expected_range(bound: usize) -> String {
    match bound {
        0 => "none".into(),
        1 => "0".into(),
        _ => format!("0 to {}", bound - 1),
    }
}
