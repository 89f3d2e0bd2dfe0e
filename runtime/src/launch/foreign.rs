//! What a foreign step's closure is given, and what becomes of its outcome.

#![expect(unsafe_code, reason = "generated code hands back the runtime's own pointer")]

use std::ffi::c_void;

use warpweft_device::Call;

/// What a foreign step's closure returns, so that `?` works on any library's errors.
pub type Outcome = Result<(), Box<dyn std::error::Error>>;

/// One capture of a foreign step.
pub struct Capture {
    pub stream: *mut c_void,
    pub error: Option<String>,
}

/// Gives the closure its types, and makes the step's `unsafe` needed.
///
/// # Safety
/// The closure keeps the contract of a foreign step, which `docs/interop.md` states.
pub unsafe fn vouched<F: FnOnce(*mut c_void) -> Outcome>(closure: F) -> F {
    closure
}

/// Runs a foreign step's closure.
pub fn enqueue(call: Call<'_>, closure: impl FnOnce(*mut c_void) -> Outcome) {
    // SAFETY: only a foreign step's arm has a `Call` to pass here, and the runtime gives that a capture.
    let capture = unsafe { &mut *call.into_parts().0.cast::<Capture>() };
    capture.error = closure(capture.stream).err().map(|error| error.to_string());
}
