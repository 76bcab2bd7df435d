//! Transposing panels in registers.

use std::slice;

use super::{Lines, LinesMut};
use crate::cpu::simd::{Backend, Compute, SIDE, Vector};

/// The two sides of a transposition, checked once so that the loops need no checks.
#[derive(Clone, Copy)]
struct Sides<C> {
    /// `height` lines of `width`, valid for reading.
    from: *const C,
    from_stride: usize,
    /// `width` lines of `height`, valid for writing, that overlap nothing.
    to: *mut C,
    to_stride: usize,
    height: usize,
    width: usize,
}

/// Writes `height` lines of `from` as the columns of `to`.
#[inline(always)]
pub(super) fn transpose<C: Compute, S: Backend>(
    _: S,
    from: Lines<C>,
    height: usize,
    to: &mut LinesMut<C>,
) {
    let (width, (data, from_stride)) = (from.line(height - 1).len(), from.parts());
    let (to, to_stride, to_height, to_width) = to.raw_parts();
    assert!((to_height, to_width) == (width, height));
    let sides = Sides { from: data.as_ptr(), from_stride, to, to_stride, height, width };
    match (width == from_stride, width, height == to_stride, height) {
        (true, 2, ..) => sides.deinterleave::<2>(),
        (true, 3, ..) => sides.deinterleave::<3>(),
        (true, 4, ..) => sides.deinterleave::<4>(),
        (.., true, 2) => sides.interleave::<2>(),
        (.., true, 3) => sides.interleave::<3>(),
        (.., true, 4) => sides.interleave::<4>(),
        _ => sides.squares::<C::Register<S>>(),
    }
}

impl<C: Compute> Sides<C> {
    /// From lines of `WIDTH` with no gaps, in a loop that the compiler turns into shuffles.
    #[inline(always)]
    fn deinterleave<const WIDTH: usize>(self) {
        for line in 0..self.height {
            for column in 0..WIDTH {
                // SAFETY: both elements are within the sides.
                unsafe {
                    *self.to.add(column * self.to_stride + line) =
                        *self.from.add(line * WIDTH + column)
                };
            }
        }
    }

    /// To lines of `HEIGHT` with no gaps.
    #[inline(always)]
    fn interleave<const HEIGHT: usize>(self) {
        for column in 0..self.width {
            for line in 0..HEIGHT {
                // SAFETY: both elements are within the sides.
                unsafe {
                    *self.to.add(column * HEIGHT + line) =
                        *self.from.add(line * self.from_stride + column)
                };
            }
        }
    }

    #[inline(always)]
    fn squares<V: Vector<Scalar = C>>(self) {
        for top in (0..self.height).step_by(V::LANES) {
            for left in (0..self.width).step_by(V::LANES) {
                let (tall, wide) = (self.height - top, self.width - left);
                // A side that is whole is a constant, so that its loop has no masks or branches.
                match (tall >= V::LANES, wide >= V::LANES) {
                    (true, true) => self.square::<V>(top, left, V::LANES, V::LANES),
                    (true, false) => self.square::<V>(top, left, V::LANES, wide),
                    (false, true) => self.square::<V>(top, left, tall, V::LANES),
                    (false, false) => self.square::<V>(top, left, tall, wide),
                }
            }
        }
    }

    /// Transposes `tall` lines of `wide`, which lie within the sides.
    #[inline(always)]
    fn square<V: Vector<Scalar = C>>(self, top: usize, left: usize, tall: usize, wide: usize) {
        let mut square = [V::splat(0.0); SIDE];
        for (line, register) in square[..V::LANES].iter_mut().enumerate() {
            // Lines past the last repeat it, and are not stored.
            let start = (top + line.min(tall - 1)) * self.from_stride + left;
            // SAFETY: the elements are within `from`.
            *register =
                V::read(unsafe { slice::from_raw_parts(self.from.add(start), wide) }, 0, wide);
        }
        for (line, register) in V::transposed(square)[..V::LANES].iter().enumerate() {
            if line < wide {
                let start = (left + line) * self.to_stride + top;
                // SAFETY: the elements are within `to`.
                register.write(
                    unsafe { slice::from_raw_parts_mut(self.to.add(start), tall) },
                    0,
                    tall,
                    false,
                );
            }
        }
    }
}
