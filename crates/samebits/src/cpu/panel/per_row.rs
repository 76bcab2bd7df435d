//! A few numbers for each row of a band.

use crate::cpu::Scratch;
use crate::cpu::simd::{Backend, Compute, MAX_LANES, Unrolled, Vector};

/// `N` arrays with one number per row, padded so that whole vectors can be read and written. The
/// lanes past the last row hold anything.
pub(crate) struct PerRow<C, const N: usize> {
    values: Scratch<C>,
    rows: usize,
}

impl<C: Compute, const N: usize> PerRow<C, N> {
    pub fn new(rows: usize) -> Self {
        Self { values: Scratch::new(N * rows.next_multiple_of(MAX_LANES)), rows }
    }

    /// Computes a vector of rows at a time; `formula` is given the first row of each.
    #[inline(always)]
    pub fn compute<S: Backend>(
        _: S,
        rows: usize,
        mut formula: impl FnMut(usize) -> [Unrolled<C, S>; N],
    ) -> Self {
        let mut result = Self::new(rows);
        for row in (0..rows).step_by(Unrolled::<C, S>::LANES) {
            result.set(row, formula(row));
        }
        result
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The numbers of the rows from `row` on.
    #[inline(always)]
    pub fn get<V: Vector<Scalar = C>>(&self, row: usize) -> [V; N] {
        let (mut vectors, padded) = ([V::splat(0.0); N], self.rows.next_multiple_of(MAX_LANES));
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = V::load(&self.values[index * padded + row..]);
        }
        vectors
    }

    /// [`Self::get`], in the vector of `S`.
    #[inline(always)]
    pub fn at<S: Backend>(&self, _: S, row: usize) -> [Unrolled<C, S>; N] {
        self.get(row)
    }

    #[inline(always)]
    pub fn set<V: Vector<Scalar = C>>(&mut self, row: usize, vectors: [V; N]) {
        let padded = self.rows.next_multiple_of(MAX_LANES);
        for (index, vector) in vectors.iter().enumerate() {
            vector.store(&mut self.values[index * padded + row..]);
        }
    }

    /// The numbers of one row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> [C; N] {
        self.arrays().map(|array| array[row])
    }

    #[inline(always)]
    pub fn set_row(&mut self, row: usize, numbers: [C; N]) {
        let padded = self.rows.next_multiple_of(MAX_LANES);
        for (index, &number) in numbers.iter().enumerate() {
            self.values[index * padded + row] = number;
        }
    }

    #[inline(always)]
    pub fn arrays(&self) -> [&[C]; N] {
        let (values, padded) = (&self.values[..], self.rows.next_multiple_of(MAX_LANES));
        std::array::from_fn(|index| &values[index * padded..][..self.rows])
    }

    #[inline(always)]
    pub fn arrays_mut(&mut self) -> [&mut [C]; N] {
        let (rows, mut rest) = (self.rows, &mut self.values[..]);
        std::array::from_fn(|_| {
            let array = rest.split_off_mut(..rows.next_multiple_of(MAX_LANES));
            &mut array.expect("there are N arrays")[..rows]
        })
    }
}

impl<C: Compute> PerRow<C, 1> {
    pub fn filled(rows: usize, value: C) -> Self {
        Self { values: Scratch::filled(rows.next_multiple_of(MAX_LANES), value), rows }
    }

    pub fn values(&self) -> &[C] {
        &self.values[..self.rows]
    }

    pub fn values_mut(&mut self) -> &mut [C] {
        &mut self.values[..self.rows]
    }
}
