//! The kernels, their parameters, and the table that exports them.

#![allow(missing_docs, reason = "fields that an op's arguments name need no more said")]

pub mod census;
pub mod compare;
pub mod copy;
pub mod cross_entropy;
pub mod fingerprint;
pub mod group;
pub mod matmul;
pub mod segment;
pub mod segment_gradient;
pub mod softmax;
pub mod sum;

use crate::{Steps, Thread};

/// A kernel whose parameters are a `P`.
pub struct Kernel<P> {
    /// Its symbol in the device code.
    pub name: &'static str,
    /// The same function on the host.
    pub run: fn(&P, Thread),
    /// The most that its teams reduce.
    pub steps: Steps,
}

/// Declares each kernel for the host, and exports it from the device code.
macro_rules! kernels {
    ($($table:ident: $parameters:ty = [$($name:ident: $run:expr $(; $steps:expr)?),+ $(,)?];)+) => {
        $(
            pub static $table: [Kernel<$parameters>; [$(stringify!($name)),+].len()] = [$(Kernel {
                name: stringify!($name),
                run: $run,
                steps: Steps::NONE$(.then($steps))?,
            }),+];
            const _: () = assert!(size_of::<crate::Launch<$parameters>>() <= 8 * crate::Launch::<()>::WORDS);
        )+

        /// The symbol of every kernel.
        pub static NAMES: &[&str] = &[$($(stringify!($name)),+),+];

        #[allow(unsafe_code, clippy::too_many_arguments)]
        mod entries {
            #[cfg(device)]
            use super::*;
            $($(crate::thread::machine::entry!($name, $parameters, $run);)+)+
        }

        /// Runs the kernel called `name` on the host, for a stand-in for a driver. It returns
        /// false if there is none.
        ///
        /// # Safety
        ///
        /// `launch` must point to a [`Launch`](crate::Launch) of that kernel's parameters.
        #[cfg(not(device))]
        #[allow(unsafe_code)]
        #[doc(hidden)]
        pub unsafe fn run_named(name: &str, launch: *const u8, thread: Thread) -> bool {
            $(if let Some(kernel) = $table.iter().find(|kernel| kernel.name == name) {
                // SAFETY: as the caller promises.
                let launch = unsafe { &*launch.cast::<crate::Launch<$parameters>>() };
                (kernel.run)(&launch.parameters, thread);
                return true;
            })+
            false
        }
    };
}

// Kernels of floats are listed for f32 and f64, and then for integers. Copies are listed by size.
kernels! {
    SOFTMAX: softmax::Softmax = [
        softmax_f32: softmax::forward::<f32>; softmax::MEASURING,
        softmax_f64: softmax::forward::<f64>; softmax::MEASURING,
    ];
    SOFTMAX_GRADIENT: softmax::Softmax = [
        softmax_gradient_f32: softmax::backward::<f32>; crate::sums::steps::<f32>(1),
        softmax_gradient_f64: softmax::backward::<f64>; crate::sums::steps::<f64>(1),
    ];
    SPARSE_CROSS_ENTROPY: cross_entropy::CrossEntropy = [
        sparse_cross_entropy_f32: cross_entropy::sparse::<f32>; softmax::MEASURING,
        sparse_cross_entropy_f64: cross_entropy::sparse::<f64>; softmax::MEASURING,
    ];
    DENSE_CROSS_ENTROPY: cross_entropy::CrossEntropy = [
        dense_cross_entropy_f32: cross_entropy::dense::<f32>; cross_entropy::dense_steps::<f32>(),
        dense_cross_entropy_f64: cross_entropy::dense::<f64>; cross_entropy::dense_steps::<f64>(),
    ];
    LABEL_WEIGHTS: cross_entropy::CrossEntropy = [
        label_weights_f32: cross_entropy::label_weights::<f32>,
        label_weights_f64: cross_entropy::label_weights::<f64>,
    ];
    SUM: sum::Sum = [
        sum_f32: sum::floats::<f32>; crate::sums::steps::<f32>(1),
        sum_f64: sum::floats::<f64>; crate::sums::steps::<f64>(1),
        sum_i64: sum::integers; Steps::of::<i64>(),
    ];
    CENSUS: census::Census = [census: census::take];
    COUNT_DIGITS: group::Pass = [count_digits: group::count];
    SCAN_DIGITS: group::Pass = [scan_digits: group::scan];
    SCATTER_DIGITS: group::Pass = [scatter_digits: group::scatter];
    FIND_STARTS: group::Starts = [find_starts: group::find_starts];
    SEGMENT_SUM: segment::Segments = [
        segment_sum_f32: segment::float_sums::<f32>; crate::sums::steps::<f32>(4),
        segment_sum_f64: segment::float_sums::<f64>; crate::sums::steps::<f64>(4),
    ];
    SEGMENT_FOLD: segment::Segments = [
        segment_fold_f32: segment::float_folds::<f32>; segment::FOLDING,
        segment_fold_f64: segment::float_folds::<f64>; segment::FOLDING,
        segment_fold_i64: segment::integer_folds; segment::FOLDING,
    ];
    SEGMENT_SHARES: segment::Segments = [
        segment_shares_f32: segment_gradient::shares::<f32>; segment::FOLDING.then(segment::FOLDING),
        segment_shares_f64: segment_gradient::shares::<f64>; segment::FOLDING.then(segment::FOLDING),
    ];
    SPREAD_SHARES: segment_gradient::PerTerm = [
        spread_shares_f32: segment_gradient::spread::<f32>,
        spread_shares_f64: segment_gradient::spread::<f64>,
    ];
    WEIGHT_GRADIENT: segment_gradient::PerTerm = [
        weight_gradient_f32: segment_gradient::for_weights::<f32>; crate::sums::steps::<f32>(1),
        weight_gradient_f64: segment_gradient::for_weights::<f64>; crate::sums::steps::<f64>(1),
    ];
    MATMUL_TILES: matmul::Matmul = [
        matmul_tiles_f32: matmul::tiles::<f32, 2>,
        matmul_tiles_f64: matmul::tiles::<f64, 1>,
    ];
    MATMUL_CHAINS: matmul::Matmul = [
        matmul_chains_f32: matmul::chains::<f32>,
        matmul_chains_f64: matmul::chains::<f64>,
    ];
    MATMUL_TOTALS: matmul::Matmul = [
        matmul_totals_f32: matmul::totals::<f32>,
        matmul_totals_f64: matmul::totals::<f64>,
    ];
    CAST: copy::Direct = [cast: copy::cast];
    COPY: copy::Direct = [
        copy_1: copy::direct::<u8>,
        copy_2: copy::direct::<u16>,
        copy_4: copy::direct::<u32>,
        copy_8: copy::direct::<u64>,
        copy_16: copy::direct::<u128>,
    ];
    TRANSPOSE: copy::Tiled = [
        transpose_1: copy::tiled::<u8, u32>,
        transpose_2: copy::tiled::<u16, u32>,
        transpose_4: copy::tiled::<u32, u32>,
        transpose_8: copy::tiled::<u64, u64>,
    ];
    COMPARE: compare::Compare = [
        compare_f32: compare::floats::<f32>,
        compare_f64: compare::floats::<f64>,
        compare_any: compare::any,
    ];
    FINGERPRINT: fingerprint::Fingerprint = [fingerprint: fingerprint::digest];
}
