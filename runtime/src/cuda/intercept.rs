//! Lets Warpweft's own tests watch each call of the driver, and make it fail.

use std::sync::OnceLock;

use cudarc::driver::sys::CUresult;

/// What becomes of a call.
pub enum Interception {
    /// It is made.
    Pass,
    /// It fails without being made.
    Refuse,
    /// The same, for lack of memory.
    Exhaust,
    /// It is made, and then fails.
    Disown,
}

static HOOK: OnceLock<fn(&'static str) -> Interception> = OnceLock::new();

/// From now on, `hook` is given the name of each call. Only the first hook counts.
pub fn intercept(hook: fn(&'static str) -> Interception) {
    HOOK.get_or_init(|| hook);
}

pub(super) fn around(name: &'static str, call: impl FnOnce() -> CUresult) -> CUresult {
    match HOOK.get().map_or(Interception::Pass, |hook| hook(name)) {
        Interception::Pass => call(),
        Interception::Refuse => CUresult::CUDA_ERROR_OPERATING_SYSTEM,
        Interception::Exhaust => CUresult::CUDA_ERROR_OUT_OF_MEMORY,
        Interception::Disown => (call(), CUresult::CUDA_ERROR_OPERATING_SYSTEM).1,
    }
}
