//! Comparisons on the CPU.

use samebits_math::compare::{Summary, Test};

use super::{Comparison, Findings};
use crate::cpu::panel::{Flat, Staged, Tile};
use crate::cpu::simd::dispatch;
use crate::cpu::{Scratch, Variant};
use crate::tensor::bits;
use crate::{Context, DType, View};

/// The elements that are summarised at a time. Pieces with the same bytes are skipped.
const PIECE: usize = 1024;

pub(super) fn compare(cx: &Context, test: Test, pair: [&View; 2]) -> Findings {
    let (dtypes, [actual, expected]) = (pair.map(View::dtype), pair.map(Flat::new));
    let step = |findings: &mut Findings, tile: &Tile| {
        let (a, b) = (actual.read(cx, tile.columns()), expected.read(cx, tile.columns()));
        let pieces = a
            .values()
            .chunks(PIECE * dtypes[0].size())
            .zip(b.values().chunks(PIECE * dtypes[1].size()));
        for (start, (a, b)) in tile.columns().step_by(PIECE).zip(pieces) {
            let summary = summarise(cx, test, dtypes, a, b);
            findings.summary = findings.summary.merge(summary);
            // A thread's stretches ascend, so the first mismatches that it meets are its lowest.
            let wanted =
                (Comparison::MAX_SAMPLES - findings.first.len()).min(summary.mismatches as usize);
            let failing = (start..)
                .zip(verdicts(test, dtypes, a, b))
                .filter(|(_, verdict)| verdict.mismatches > 0);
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

fn verdicts(test: Test, dtypes: [DType; 2], a: &[u8], b: &[u8]) -> impl Iterator<Item = Summary> {
    let pairs = a.chunks_exact(dtypes[0].size()).zip(b.chunks_exact(dtypes[1].size()));
    pairs.map(move |(a, b)| {
        if dtypes[0] == dtypes[1] && a == b {
            Summary::default()
        } else {
            test.elements(dtypes, [bits(a), bits(b)])
        }
    })
}

fn summarise(cx: &Context, test: Test, dtypes: [DType; 2], a: &[u8], b: &[u8]) -> Summary {
    use DType::{BF16, F16, F32, F64};

    let same_dtype = dtypes[0] == dtypes[1];
    if same_dtype && a == b {
        cx.note(Variant::CompareEqualBytes);
        return Summary::default();
    }
    if !dtypes.iter().all(|dtype| dtype.is_arithmetic()) {
        cx.note(Variant::CompareValues);
        return verdicts(test, dtypes, a, b).fold(Summary::default(), Summary::merge);
    }
    cx.note(if same_dtype { Variant::CompareFloats } else { Variant::CompareMixedFloats });
    match dtypes {
        [F16, F16] => dispatch!(cx, _ => floats::<2>(test, [F16; 2], F16, a, b)),
        [BF16, BF16] => dispatch!(cx, _ => floats::<2>(test, [BF16; 2], BF16, a, b)),
        [F32, F32] => dispatch!(cx, _ => floats::<4>(test, [F32; 2], F32, a, b)),
        _ => {
            let widen = |dtype: DType, bytes: &[u8]| {
                (dtype != F64).then(|| {
                    let mut values = Scratch::new(bytes.len() / dtype.size());
                    f64::convert_from(cx, dtype, bytes, &mut values);
                    values
                })
            };
            let widened = [widen(dtypes[0], a), widen(dtypes[1], b)];
            let [a, b] = [(&widened[0], a), (&widened[1], b)]
                .map(|(widened, own)| widened.as_deref().map_or(own, bytemuck::cast_slice));
            dispatch!(cx, _ => floats::<8>(test, dtypes, F64, a, b))
        }
    }
}

/// One loop for each kind of test, so that the compiler can vectorise it.
#[inline(always)]
fn floats<const SIZE: usize>(
    test: Test,
    dtypes: [DType; 2],
    held: DType,
    a: &[u8],
    b: &[u8],
) -> Summary {
    #[inline(always)]
    fn all<const SIZE: usize>(
        test: Test,
        dtypes: [DType; 2],
        held: DType,
        a: &[u8],
        b: &[u8],
    ) -> Summary {
        let mut summary = Summary::default();
        for (a, b) in a.as_chunks::<SIZE>().0.iter().zip(b.as_chunks::<SIZE>().0) {
            summary = summary.merge(test.floats(dtypes, held, [bits(a) as u64, bits(b) as u64]));
        }
        summary
    }
    match test {
        Test::Exact { payloads, ulps } => {
            all::<SIZE>(Test::Exact { payloads, ulps }, dtypes, held, a, b)
        }
        Test::Close { rtol, atol } => all::<SIZE>(Test::Close { rtol, atol }, dtypes, held, a, b),
        Test::Xla { tolerance } => all::<SIZE>(Test::Xla { tolerance }, dtypes, held, a, b),
    }
}
