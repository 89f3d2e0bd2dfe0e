//! The corrected program of each unsafe pattern in `tests/ui/`, on both devices.

use std::error::Error;
use std::ffi::c_void;

use warpweft::cudarc::driver::sys;
use warpweft::{Command, Queue};

/// Makes a case's closure its two tests.
macro_rules! check {
    (|$queue:ident| $body:block) => {
        use warpweft::{Queue, Result};

        warpweft_tests::on_both_devices!(check);

        fn check($queue: &Queue) -> Result<()> {
            #[allow(unused_imports)]
            use warpweft::Buffer;
            $body;
            Ok(())
        }
    };
}

/// Stands in for a library.
///
/// # Safety
/// There are that many elements on the GPU.
#[expect(unsafe_code, reason = "calls the driver")]
unsafe fn fill_words(
    stream: *mut c_void,
    to: *mut u32,
    value: u32,
    len: usize,
) -> Result<(), Box<dyn Error>> {
    // SAFETY: the caller vouches for them.
    Ok(unsafe { sys::cuMemsetD32Async(to as u64, value, len, stream.cast()) }.result()?)
}

/// Submits a group with a foreign step, which a GPU must accept and the CPU refuse.
fn runs_foreign_steps(queue: &Queue, command: Command) -> warpweft::Result<bool> {
    match (queue.submit(command), warpweft_tests::is_gpu(queue)) {
        (Err(warpweft::Error::Unsupported(_)), false) => Ok(false),
        (outcome, _) => outcome.map(|_| true),
    }
}

// rustfmt would move a `//+` that follows a brace to the next line.
#[rustfmt::skip]
#[path = "../ui/mod.rs"]
mod kernels;
