//! Runs the user's code where its panic has nobody to go to.

use std::panic::{self, AssertUnwindSafe};

use crate::log::log;

/// Logs a panic in `code`. Unwinding through the runtime would leave a task unfinished, and end the
/// process if the thread is a pool's.
pub fn contain(what: &str, code: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(code)) {
        log!(ERROR, "{what} panicked");
        // The destructor of any other type might panic in turn.
        if !payload.is::<String>() && !payload.is::<&str>() {
            std::mem::forget(payload);
        }
    }
}
