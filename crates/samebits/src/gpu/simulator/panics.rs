//! Turning a kernel's panic into an error that says where it was.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_SIMULATING: Cell<bool> = const { Cell::new(false) };
    static LAST: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Calls `work`, during which this thread's panics are noted and not printed. Only a hook learns
/// where a panic was. Ours passes all others on to the hook that it found.
pub(super) fn quietly<R>(work: impl FnOnce() -> R) -> R {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let found = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match panic.location() {
            Some(at) if IS_SIMULATING.get() => {
                let message = panic.payload_as_str().unwrap_or("panic").replace('\n', ";");
                LAST.set(format!("at {}:{}: {message}", at.file(), at.line()));
            }
            _ => found(panic),
        }));
    });
    IS_SIMULATING.set(true);
    let result = work();
    IS_SIMULATING.set(false);
    result
}

/// Calls `work`, and describes its panic if it has one.
pub(super) fn caught(work: impl FnOnce()) -> Result<(), String> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| LAST.take())
}
