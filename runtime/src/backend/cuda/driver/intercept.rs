//! Lets Warpweft's own tests watch each call of the driver, and make it fail.

use std::sync::OnceLock;

use super::Status;

const OPERATING_SYSTEM: Status = Status(304);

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

pub(crate) fn around(name: &'static str, call: impl FnOnce() -> Status) -> Status {
    match HOOK.get().map_or(Interception::Pass, |hook| hook(name)) {
        Interception::Pass => call(),
        Interception::Refuse => OPERATING_SYSTEM,
        Interception::Exhaust => Status::OUT_OF_MEMORY,
        Interception::Disown => (call(), OPERATING_SYSTEM).1,
    }
}
