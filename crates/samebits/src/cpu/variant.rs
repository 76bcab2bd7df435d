//! The paths through the kernels, which the case table must all reach.

use std::sync::atomic::{AtomicU64, Ordering};

static REACHED: AtomicU64 = AtomicU64::new(0);

macro_rules! variants {
    ($($variant:ident,)+) => {
        /// A path that a kernel chooses by size, layout or data.
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Variant {
            $($variant,)+
        }

        impl Variant {
            pub fn record(self) {
                REACHED.fetch_or(1 << self as u32, Ordering::Relaxed);
            }

            /// Those that no recording context has run.
            #[cfg(test)]
            pub fn unreached() -> Vec<Self> {
                let reached = REACHED.load(Ordering::Relaxed);
                [$(Self::$variant),+].into_iter().filter(|&v| reached >> v as u32 & 1 == 0).collect()
            }
        }
    };
}

variants! {
    Threads,
    AlongWhole,
    AlongSplit,
    AcrossWhole,
    AcrossSplit,
    LoadBorrowed,
    LoadRepeated,
    LoadTransposed,
    LoadConverted,
    LoadGathered,
    StoreDirect,
    StoreStreamed,
    StoreTransposed,
    StoreConverted,
    StoreScattered,
    FlatTransposed,
    FlatGathered,
    SumBinned,
    SumCareful,
    SumExact,
    TotalExact,
    SegmentScatter,
    SegmentScatterExact,
    SegmentScatterGivenUp,
    SegmentSorted,
    SegmentSharedSort,
    SegmentInPlace,
    SegmentStaged,
    SegmentBinned,
    SegmentExact,
    SegmentLong,
    SegmentGiant,
    SegmentGradientGathered,
    SegmentGradientRepeated,
    SegmentGradientSummed,
    PermuteRuns,
    PermuteOnePass,
    PermuteSeveralPasses,
    PermutePadded,
    PermuteDirect,
    PermuteRest,
    PermuteStreamed,
    RearrangeTwice,
    CrossEntropyIgnoredBand,
    CompareEqualBytes,
    CompareInLanes,
    CompareOneByOne,
    PackedByTerms,
    PackedByColumns,
    Dots,
    ThinByTerms,
    ThinByColumns,
}
