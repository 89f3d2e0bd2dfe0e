//! Catches a panic in a group with its file and line, which only a panic hook gets to see.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use warpweft_device::cpu::Released;

use crate::contain::contain;

#[derive(Default)]
pub struct Caught {
    pub file: String,
    pub line: u32,
    pub message: String,
    /// The thread stopped because another panicked.
    pub was_released: bool,
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static LATEST: Cell<Option<Caught>> = const { Cell::new(None) };
}

pub fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Caught> {
    static HOOK: Once = Once::new();
    // A hook cannot be set while unwinding; a later call will set it.
    if !HOOK.is_completed() && !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    let outer = CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(code));
    CATCHING.set(outer);
    outcome.map_err(|payload| match payload.downcast::<Caught>() {
        Ok(passed_on) => *passed_on,
        Err(payload) if payload.is::<Released>() => {
            Caught { was_released: true, ..Caught::default() }
        }
        Err(payload) => {
            let caught = LATEST.take().unwrap_or_else(|| without_a_place(&*payload));
            contain("the destructor of a panic's payload", || drop(payload));
            caught
        }
    })
}

/// The program has replaced the hook, which has then reported the place itself.
fn without_a_place(payload: &(dyn Any + Send)) -> Caught {
    let message = payload.downcast_ref::<String>().map(String::as_str);
    let message = message.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default();
    Caught { file: "an unknown file".into(), message: message.into(), ..Caught::default() }
}

/// Carries on with a panic that another thread caught.
pub fn resume(caught: Caught) -> ! {
    panic::resume_unwind(Box::new(caught))
}

fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |panic| match panic.location() {
        // Under `panic = "abort"` this is the only report there will be.
        Some(at) if CATCHING.get() && cfg!(panic = "unwind") => {
            LATEST.set(Some(Caught {
                file: at.file().into(),
                line: at.line(),
                message: panic.payload_as_str().unwrap_or_default().into(),
                was_released: false,
            }));
        }
        _ => previous(panic),
    }));
}
