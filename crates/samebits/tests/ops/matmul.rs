//! Matrix products: their definition, what they may not depend on, and their errors.

use proptest::prelude::*;
use samebits::*;

use crate::support::*;

/// Sizes on both sides of a tile's edges, and of a block's if they may be `most`.
fn size(most: usize) -> impl Strategy<Value = usize> {
    prop_oneof![1..10usize, 1..70usize, 1..most]
}

/// The same matrix, lying by rows or by columns.
fn laid_out(matrix: &Tensor, is_by_columns: bool) -> (Tensor, [usize; 2]) {
    let axes = if is_by_columns { [1, 0] } else { [0, 1] };
    (matrix.view().permute(&axes).unwrap().to_tensor().unwrap(), axes)
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn each_result_is_chains_of_256_fused_steps(
        (m, k, n) in (size(30), size(600), size(150)),
        (dtype, by_columns, context, seed) in (float_dtype(), any::<[bool; 2]>(), any_context(), any::<u64>()),
    ) {
        let mut random = Random(seed);
        let [a, b, bias] = [&[m, k][..], &[k, n], &[n]].map(|shape| random.uniform(dtype, shape, -2.0, 2.0));
        let (x, y, z) = (reals(&a), reals(&b), reals(&bias));
        // 300 bits hold each step exactly, which is then rounded to the compute type.
        let round = |value: Big| match dtype {
            DType::F64 => value.to_f64().value(),
            _ => value.to_f32().value().into(),
        };
        let (row, column) = (random.below(m), random.below(n));
        let step = |chain, term: usize| round(big(x[row * k + term], 300) * big(y[term * n + column], 300) + big(chain, 300));
        let chains = (0..k).step_by(256).map(|first| (first..k.min(first + 256)).fold(0.0, step));
        let expected = chains.chain([z[column]]).fold(0.0, |total, next| round(big(total, 300) + big(next, 300)));

        let ((left, left_axes), (right, right_axes)) = (laid_out(&a, by_columns[0]), laid_out(&b, by_columns[1]));
        let (left, right) = (left.view().permute(&left_axes)?, right.view().permute(&right_axes)?);
        let found = context.install(|| matmul_with_bias(left, right, &bias))?;
        assert_same(found.view().slice(0, row..row + 1, 1)?.slice(1, column..column + 1, 1)?, &tensor(dtype, &[expected], &[1, 1]));
        assert_same(&found, &Context::current()?.with_reference().install(|| matmul_with_bias(&a, &b, &bias))?);
    }

    #[test]
    fn a_row_is_the_same_alone_and_with_zero_terms_after_it(
        (m, k, n, extra) in (size(100), size(600), size(300), size(300)),
        (dtype, context, seed) in (float_dtype(), any_context(), any::<u64>()),
    ) {
        let mut random = Random(seed);
        let (a, b) = (random.uniform(dtype, &[m, k], -2.0, 2.0), random.uniform(dtype, &[k + extra, n], -2.0, 2.0));
        let (row, whole) = (random.below(m), context.install(|| matmul(&a, b.view().slice(0, 0..k, 1)?))?);
        let padded = [&reals(&a)[row * k..][..k], &vec![0.0; extra]].concat();
        assert_same(&matmul(&vector(dtype, &padded), &b)?, whole.view().slice(0, row..row + 1, 1)?.reshape(&[n])?);
    }
}

#[test]
fn a_gradient_over_a_batch_is_that_over_its_rows_in_order() {
    everywhere(|dtype| {
        let mut random = Random(1);
        let [x, w, g] = [&[3, 100, 5][..], &[5, 4], &[3, 100, 4]]
            .map(|shape| random.uniform(dtype, shape, -1.0, 1.0));
        let transposed = x.view().reshape(&[300, 5]).unwrap().permute(&[1, 0]).unwrap();
        let expected = matmul(transposed, g.view().reshape(&[300, 4]).unwrap()).unwrap();
        assert_same(&matmul_b_backward(&g, &x, &w).unwrap(), &expected);
    });
}

#[test]
fn zeros_are_positive_and_nans_are_canonical() {
    everywhere(|dtype| {
        let a = tensor(dtype, &[-1.0, 0.0, INF, 1.0, -NAN, 1.0], &[3, 2]);
        let (b, bias) = (vector(dtype, &[0.0, -1.0]), vector(dtype, &[-0.0]));
        assert_holds(&matmul_with_bias(&a, &b, &bias).unwrap(), &[0.0, NAN, NAN]);
        let nothing = matmul(&tensor(dtype, &[], &[2, 0]), &tensor(dtype, &[], &[0, 1])).unwrap();
        assert_holds(&nothing, &[0.0, 0.0]);
    });
}

#[test]
fn a_buffer_of_any_strides_gets_the_same_bits() {
    let mut random = Random(2);
    let [a, b] =
        [[2, 20, 300], [1, 300, 70]].map(|shape| random.uniform(DType::F32, &shape, -1.0, 1.0));
    for place in [Place::Cpu, Place::Sim] {
        let [x, y] = [&a, &b].map(|factor| factor.to_place(place).unwrap());
        let mut buffer = Tensor::zeros(DType::F32, &[2, 70, 20]).unwrap().to_place(place).unwrap();
        matmul_into(&x, &y, None, buffer.view_mut().permute(&[0, 2, 1]).unwrap()).unwrap();
        let found = buffer.view().permute(&[0, 2, 1]).unwrap().to_place(Place::Cpu).unwrap();
        assert_same(&found, &matmul(&a, &b).unwrap());
    }
}

#[test]
fn errors_name_the_shapes() {
    let zeros = |shape: &[usize]| Tensor::zeros(DType::F32, shape).unwrap();
    let (a, b) = (&zeros(&[2, 3]), &zeros(&[3, 4]));
    for (outcome, words) in [
        (matmul(a, a), "matmul: a of shape [2, 3] has 3 columns, but b of shape [2, 3] has 2 rows"),
        (matmul(a, &zeros(&[])), "matmul: b has no axes"),
        (matmul(&zeros(&[2, 1, 1]), &zeros(&[3, 1, 1])), "a has shape [2, 1, 1] and b [3, 1, 1]"),
        (matmul(&[1f32], &[1f64]), "matmul: b is f64, but a is f32"),
        (matmul(&[1i32], a), "matmul: a is i32"),
        (
            matmul_with_bias(a, b, &zeros(&[2])),
            "bias has shape [2]; expected one that broadcasts to [2, 4]",
        ),
        (matmul_a_backward(a, a, b), "upstream has shape [2, 3]; expected the result's, [2, 4]"),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
