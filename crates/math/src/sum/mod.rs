//! Exact sums, rounded once.
//!
//! [`Exact`] is the definition: an integer wide enough for any sum. It is slow, so kernels first
//! form an [`Estimate`] with a rigorous error bound. If every value within the bound rounds to the
//! same result, that result is the exact sum's, in whatever order the estimate was formed.

mod binned;
mod estimate;
mod exact;
mod rounding;

pub use binned::{Binned, Bins, DIGITS};
pub use estimate::{Compensated, Estimate, Plain, SMALL_DIVISOR};
pub use exact::Exact;
pub use rounding::Rounding;
