//! From a position to the offsets of its elements, without dividing.

/// The most axes that a kernel steps through, once those that are evenly spaced are merged.
pub const MAX_AXES: usize = 8;

/// Division by a number that is known before the launch, as a multiplication and a shift
/// (Granlund and Montgomery). Dividends are below 2^63.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Divisor {
    value: u64,
    multiplier: u64,
    shift: u32,
}

impl Divisor {
    /// Division by `value`, from 1 to 2^63.
    pub fn new(value: u64) -> Self {
        let shift = value.next_power_of_two().ilog2();
        let excess = u128::from((1 << shift) - value);
        Self { value, multiplier: ((excess << 64) / u128::from(value)) as u64 + 1, shift }
    }

    /// The quotient and the remainder.
    pub fn divide(self, dividend: u64) -> (u64, u64) {
        let high = ((u128::from(dividend) * u128::from(self.multiplier)) >> 64) as u64;
        let quotient = (high + dividend) >> self.shift;
        (quotient, dividend - quotient * self.value)
    }
}

/// Axes that `N` operands share, each with its own strides.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Axes<const N: usize> {
    /// The sizes of all but the outermost, innermost first.
    sizes: [Divisor; MAX_AXES - 1],
    strides: [[i64; N]; MAX_AXES - 1],
    outermost: [i64; N],
    inner: u32,
}

impl<const N: usize> Axes<N> {
    /// Axes of these sizes and strides, innermost first; or `None` if there are too many.
    pub fn new(axes: &[(u64, [i64; N])]) -> Option<Self> {
        let (outermost, inner) =
            axes.split_last().map_or(([0; N], axes), |(last, rest)| (last.1, rest));
        let (mut sizes, mut strides) = ([Divisor::default(); _], [[0; N]; _]);
        for (axis, &(size, stride)) in inner.iter().enumerate() {
            (*sizes.get_mut(axis)?, strides[axis]) = (Divisor::new(size), stride);
        }
        Some(Self { sizes, strides, outermost, inner: inner.len() as u32 })
    }

    /// Each operand's offset of the element at `position`.
    pub fn offsets(&self, mut position: u64) -> [i64; N] {
        let mut offsets = [0; N];
        let mut advance = |coordinate: u64, strides: [i64; N]| {
            for operand in 0..N {
                offsets[operand] += coordinate as i64 * strides[operand];
            }
        };
        if self.inner > 0 {
            for axis in 0..MAX_AXES - 1 {
                if axis < self.inner as usize {
                    let coordinate;
                    (position, coordinate) = self.sizes[axis].divide(position);
                    advance(coordinate, self.strides[axis]);
                }
            }
        }
        advance(position, self.outermost);
        offsets
    }
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn a_divisor_agrees_with_division_around_every_power_of_two() {
        let near =
            |bits: u32| [-3, -1, 0, 1, 12345].map(|by| (1u64 << bits).saturating_add_signed(by));
        let numbers = || (0..=63).flat_map(near).filter(|&number| number < 1 << 63);
        for divisor in numbers().filter(|&number| number > 0) {
            for dividend in numbers().flat_map(|n| [n, (n / divisor * divisor).saturating_sub(1)]) {
                let expected = (dividend / divisor, dividend % divisor);
                assert_eq!(
                    Divisor::new(divisor).divide(dividend),
                    expected,
                    "{dividend}/{divisor}"
                );
            }
        }
    }
}
