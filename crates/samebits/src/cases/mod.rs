//! The case table: seeded inputs for every op, with the fingerprints that their results must have.
//!
//! The tests, `samebits check` and the benchmarks all run from this table.
//!
//! ```
//! for case in samebits::cases::all().iter().filter(|case| case.name().starts_with("softmax/tiny")) {
//!     assert_eq!(Some(case.prepare()?.fingerprint()?), case.expected());
//! }
//! # Ok::<(), samebits::Error>(())
//! ```

mod data;
mod probe;
mod setting;
mod table;
#[cfg(test)]
mod tests;
mod work;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use probe::probe;
pub use setting::Setting;
use work::Work;

use crate::tensor::Geometry;
use crate::{DType, Fingerprint, Place, Result, Tensor, View, fingerprint};

/// How long a case takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    /// Quick even in a debug build or under emulation.
    Small,
    /// Millions of elements, for the paths that only outputs larger than the cache take.
    Large,
    /// More than 2^32 elements, held as broadcast views: seconds in a native release build.
    Huge,
    /// Hundreds of megabytes, for timing. These have no committed fingerprint.
    Benchmark,
}

/// One op on one seeded input.
pub struct Case {
    name: String,
    size: Size,
    dtype: DType,
    work: Work,
}

/// Every case that has a committed fingerprint.
pub fn all() -> Vec<Case> {
    table::cases().into_iter().filter(|case| case.size != Size::Benchmark).collect()
}

/// Every case that is for timing.
pub fn benchmarks() -> Vec<Case> {
    table::cases().into_iter().filter(|case| case.size == Size::Benchmark).collect()
}

impl Case {
    /// A unique name, as `OP/WHAT/DTYPE`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first part of the name.
    pub fn op(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// How long it takes.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The committed fingerprint of its results.
    pub fn expected(&self) -> Option<Fingerprint> {
        static COMMITTED: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
            let lines =
                include_str!("fingerprints.txt").lines().filter_map(|line| line.split_once("  "));
            lines.map(|(fingerprint, name)| (name, fingerprint)).collect()
        });
        COMMITTED.get(self.name())?.parse().ok()
    }

    /// Makes the inputs, on the CPU.
    pub fn prepare(&self) -> Result<Prepared> {
        self.prepare_on(Place::Cpu)
    }

    /// Makes the inputs, in any place.
    pub fn prepare_on(&self, place: Place) -> Result<Prepared> {
        self.work.prepare(self.dtype, place)
    }
}

/// A case with its inputs made. It runs in the calling thread's [`Context`](crate::Context).
pub struct Prepared {
    bytes: usize,
    run: Box<dyn Fn() -> Result<Vec<Tensor>>>,
}

impl Prepared {
    /// The bytes of the main inputs, which the op must at least read.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Runs the op.
    pub fn run(&self) -> Result<Vec<Tensor>> {
        (self.run)()
    }

    /// Runs the op, and returns one fingerprint of all its results, NaN payloads included.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let mut parts = Vec::new();
        for result in self.run()? {
            parts.extend(fingerprint(&result)?.0.to_le_bytes());
            let bytes = result.shape().elements() * result.dtype().size();
            let geometry = Geometry::filling(bytes, DType::U8, &[bytes])?;
            parts.extend(fingerprint(View { data: result.bytes(), geometry })?.0.to_le_bytes());
        }
        fingerprint(&parts)
    }
}
