//! Inputs and settings that the tests share.

use dashu_float::FBig;
use dashu_float::round::mode::HalfEven;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use samebits::{Context, DType, Isa, Tensor, Value, View, bf16, f16};

pub const INF: f64 = f64::INFINITY;
pub const NAN: f64 = f64::NAN;

/// The same cases on every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// The reference, and every instruction set that this machine has.
pub fn contexts() -> Vec<Context> {
    let current = Context::current().unwrap();
    Isa::available()
        .map(|isa| current.with_isa(isa).unwrap())
        .chain([current.with_reference()])
        .collect()
}

/// Runs `check` for each float dtype in each of [`contexts`].
pub fn everywhere(check: impl Fn(DType)) {
    for context in contexts() {
        context.install(|| DType::ARITHMETIC.into_iter().for_each(&check));
    }
}

/// `values`, rounded to a float dtype.
pub fn tensor(dtype: DType, values: &[f64], shape: &[usize]) -> Tensor {
    fn of<T: samebits::Element>(
        values: &[f64],
        shape: &[usize],
        round: impl Fn(f64) -> T,
    ) -> Tensor {
        Tensor::new(&values.iter().map(|&value| round(value)).collect::<Vec<_>>(), shape).unwrap()
    }
    match dtype {
        DType::F16 => of(values, shape, |value| f16::from_f32(value as f32)),
        DType::BF16 => of(values, shape, |value| bf16::from_f32(value as f32)),
        DType::F32 => of(values, shape, |value| value as f32),
        _ => of(values, shape, |value| value),
    }
}

pub fn vector(dtype: DType, values: &[f64]) -> Tensor {
    tensor(dtype, values, &[values.len()])
}

/// The elements in row-major order.
pub fn reals<'a>(view: impl Into<View<'a>>) -> Vec<f64> {
    let copy = view.into().to_tensor().unwrap();
    let flat = copy.view().reshape(&[copy.shape().elements()]).unwrap();
    (0..flat.shape()[0]).map(|at| flat.get(&[at]).map(Value::real).unwrap()).collect()
}

/// Asserts that two tensors have the same dtype, shape and bytes.
#[track_caller]
pub fn assert_same<'a>(actual: impl Into<View<'a>>, expected: impl Into<View<'a>>) {
    let [actual, expected] = [actual.into(), expected.into()].map(|view| view.to_tensor().unwrap());
    assert_eq!((actual.dtype(), actual.shape()), (expected.dtype(), expected.shape()));
    assert!(
        actual.as_bytes().unwrap() == expected.as_bytes().unwrap(),
        "{actual:?} is not {expected:?}"
    );
}

/// Asserts that `actual` holds `expected`, rounded to its dtype.
#[track_caller]
pub fn assert_holds(actual: &Tensor, expected: &[f64]) {
    assert_same(actual, &tensor(actual.dtype(), expected, actual.shape()));
}

/// The distance from 1 to the next number.
pub fn epsilon(dtype: DType) -> f64 {
    1.0 / (1u64 << (dtype.precision() - 1)) as f64
}

/// The least positive number.
pub fn least(dtype: DType) -> f64 {
    let one = 1u64.to_le_bytes();
    reals(View::from_bytes(&one[..dtype.size()], dtype, &[]).unwrap())[0]
}

pub type Big = FBig<HalfEven>;

/// A finite `value`, in arithmetic of `precision` bits.
pub fn big(value: f64, precision: usize) -> Big {
    Big::try_from(value).unwrap().with_precision(precision).value()
}

pub fn float_dtype() -> impl Strategy<Value = DType> {
    prop::sample::select(DType::ARITHMETIC.to_vec())
}

pub fn any_context() -> impl Strategy<Value = Context> {
    (prop::sample::select(Isa::available().collect::<Vec<_>>()), 1..9usize).prop_map(
        |(isa, threads)| {
            Context::current().unwrap().with_isa(isa).unwrap().with_threads(threads).unwrap()
        },
    )
}

/// A small generator, for inputs too large to draw element by element.
#[derive(Clone, Debug)]
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
        let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
        mixed ^ mixed >> 32
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.word() % bound as u64) as usize
    }

    pub fn integers(&mut self, count: usize, bound: usize) -> Vec<i64> {
        (0..count).map(|_| self.below(bound) as i64).collect()
    }

    /// Numbers from `low` to `high`, of the given dtype and shape.
    pub fn uniform(&mut self, dtype: DType, shape: &[usize], low: f64, high: f64) -> Tensor {
        let mut draw = |_| low + (high - low) * ((self.word() >> 11) as f64 / (1u64 << 53) as f64);
        tensor(dtype, &(0..shape.iter().product()).map(&mut draw).collect::<Vec<_>>(), shape)
    }

    pub fn permutation(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..count).collect();
        (1..count).for_each(|at| order.swap(at, self.below(at + 1)));
        order
    }
}
