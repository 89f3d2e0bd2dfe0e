//! A stand-in for NVIDIA's driver, whose small GPU is the build step's PTX interpreter.
//!
//! Loaded as `libcuda.so.1`, it lets tests run the CUDA back end and the finished PTX on any machine.
//! All work is done by the call that enqueues it, so nothing overlaps but a kernel and its
//! programmatic successor. Its types are `cudarc`'s, which checks the runtime's own.

#![expect(unsafe_code, reason = "it is a C library")]

mod device;
mod graph;
mod memory;
mod module;

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use cudarc::driver::sys::CUresult;

thread_local! {
    /// Why this thread's last call failed.
    static REASON: RefCell<CString> = RefCell::default();
}

/// An error with a status of its own. Any other counts as an invalid value.
#[derive(Debug)]
struct Refusal(CUresult);

impl std::fmt::Display for Refusal {
    fn fmt(&self, to: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(to, "{:?}", self.0)
    }
}

impl std::error::Error for Refusal {}

fn status(outcome: anyhow::Result<()>) -> CUresult {
    let Err(error) = outcome else { return CUresult::CUDA_SUCCESS };
    REASON.set(CString::new(format!("{error:#}")).unwrap_or_default());
    error.downcast_ref().map_or(CUresult::CUDA_ERROR_INVALID_VALUE, |Refusal(status)| *status)
}

/// Defines the driver's functions. Each body may use `?`, and trusts its pointers as the driver does.
macro_rules! export {
    ($($name:ident($($parameter:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, unused_variables, clippy::redundant_closure_call, reason = "not every body needs them")]
        unsafe extern "system" fn $name($($parameter: $type),*) -> cudarc::driver::sys::CUresult {
            // SAFETY: the caller keeps the driver's contract.
            $crate::status((|| unsafe { $body; Ok(()) })())
        }
    )*};
}
use export;

export! {
    cuGetErrorName(error: u32, name: *mut *const c_char) { *name = c"simulated".as_ptr() }
    cuGetErrorString(error: u32, words: *mut *const c_char) { *words = REASON.with_borrow(|reason| reason.as_ptr()) }
}
