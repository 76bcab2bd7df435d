//! samebits inside a shared library with a C interface.
//!
//! The export reaches every op, dtype and layout through the case table, so the linker can drop
//! nothing. CI links it for Windows without optimisation, where symbols are most numerous.

use samebits::cases::{self, Size};

/// Runs the small cases, and returns how many do not give their committed fingerprint.
#[unsafe(no_mangle)]
pub extern "C" fn samebits_failed_cases() -> usize {
    let small = cases::all().into_iter().filter(|case| case.size() == Size::Small);
    small
        .filter(|case| case.prepare().and_then(|ready| ready.fingerprint()).ok() != case.expected())
        .count()
}
