//! Choosing the passes that take a tile from the order of the source to that of the target.
//!
//! A vector that draws on 16 windows costs more than two that draw on 4 each. So a tile may stop at
//! layouts between, in which the first few factors of the target's axes lead and the rest lie as in
//! the source.

use smallvec::SmallVec;

use super::axes::{Axes, Axis, packed, source_order, volume};
use super::pass::{MAX_VECTOR, Pass};
use super::shuffle::Shuffle;
use crate::Context;
use crate::cpu::Variant;

/// Up to this many windows, a second pass would cost more than it saves.
const FEW_WINDOWS: usize = 4;
/// The largest factor that is split from an axis.
const MAX_FACTOR: usize = 7;

/// The passes that leave `tile` [`packed`]. One will do if it costs less than `tolerated`.
pub(super) fn passes(cx: &Context, tile: &[Axis], tolerated: usize) -> Vec<Pass> {
    let direct = Shuffle::new(cx, packed(tile));
    if direct.windows() <= FEW_WINDOWS || direct.cost() < tolerated {
        return vec![direct.compile()];
    }
    let mut route = Route::new(cx, tile).cheapest();
    if let Some(padded) = padded_route(cx, tile).filter(|padded| cost(padded) < cost(&route)) {
        cx.note(Variant::PermutePadded);
        route = padded;
    }
    route.into_iter().map(Shuffle::compile).collect()
}

fn cost(route: &[Shuffle]) -> usize {
    route.iter().map(Shuffle::cost).sum()
}

fn small_factor(size: usize) -> Option<usize> {
    (2..=MAX_FACTOR).find(|&factor| size.is_multiple_of(factor))
}

/// A route on which an awkward axis is read past its end, to a size that has small factors. The
/// last pass drops what that adds.
fn padded_route(cx: &Context, tile: &[Axis]) -> Option<Vec<Shuffle>> {
    let mut within_vector =
        (0..tile.len()).take_while(|&index| volume(&tile[..index]) < MAX_VECTOR);
    let index =
        within_vector.find(|&index| tile[index].size > 8 && !tile[index].size.is_multiple_of(4))?;
    let mut padded = Axes::from(tile);
    padded[index].size =
        tile[index].size.next_multiple_of(if tile[index].size > 16 { 16 } else { 4 });
    let mut route = Route::new(cx, &padded).cheapest();
    let trimmed =
        packed(tile).zip(packed(&padded)).map(|(axis, padded)| Axis { from: padded.to, ..axis });
    route.push(Shuffle::new(cx, trimmed));
    Some(route)
}

/// A stop is the number of digits that lead. Stop 0 is the source itself.
struct Route<'a> {
    cx: &'a Context,
    /// The axes of the tile, with those that fall within a vector split into small factors.
    digits: Axes,
}

impl<'a> Route<'a> {
    fn new(cx: &'a Context, tile: &[Axis]) -> Self {
        let mut digits = Axes::new();
        for mut axis in tile.iter().copied() {
            while volume(&digits) < MAX_VECTOR
                && let Some(size) = small_factor(axis.size).filter(|&size| size < axis.size)
            {
                digits.push(Axis { size, ..axis });
                axis = axis.in_steps_of(size);
            }
            digits.push(axis);
        }
        Self { cx, digits }
    }

    /// The stride of each digit at `stop`.
    fn strides(&self, stop: usize) -> SmallVec<[isize; 12]> {
        let mut strides: SmallVec<_> = self.digits.iter().map(|digit| digit.from).collect();
        if stop > 0 {
            let mut order: SmallVec<[usize; 12]> = (0..self.digits.len()).collect();
            order[stop..].sort_by_key(|&index| source_order(&self.digits[index]));
            let mut stride = 1;
            for index in order {
                (strides[index], stride) = (stride, stride * self.digits[index].size as isize);
            }
        }
        strides
    }

    fn leg(&self, start: usize, end: usize) -> Shuffle {
        let strides = self.strides(start).into_iter().zip(self.strides(end));
        let axes = self.digits.iter().zip(strides);
        Shuffle::new(self.cx, axes.map(|(digit, (from, to))| Axis { size: digit.size, from, to }))
    }

    /// The cheapest way to the last stop, from the cheapest ways to those before it.
    fn cheapest(&self) -> Vec<Shuffle> {
        let last = self.digits.len();
        let stops = (1..last).take_while(|&stop| volume(&self.digits[..stop]) <= MAX_VECTOR);
        let mut ways = vec![(0, Vec::new())];
        for end in stops.chain([last]) {
            // Going straight to the last stop reads many lines in turn, over and over. They often
            // lie a power of two apart, and evict each other.
            let starts = ways.iter().skip(usize::from(end == last && ways.len() > 1));
            let legs = starts.map(|(start, way)| (way, self.leg(*start, end)));
            let (way, leg) =
                legs.min_by_key(|(way, leg)| cost(way) + leg.cost()).expect("stop 0 is there");
            ways.push((end, [&way[..], &[leg]].concat()));
        }
        ways.pop().unwrap_or_default().1
    }
}
