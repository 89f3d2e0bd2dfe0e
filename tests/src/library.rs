//! The driver's own copies and fills, which stand in for a library in foreign steps.

#![expect(unsafe_code, reason = "calls the driver")]

use std::error::Error;
use std::ffi::c_void;

use cudarc::driver::sys;

/// # Safety
/// Both have that many elements on the GPU.
pub unsafe fn copy_words(
    stream: *mut c_void,
    from: *const u32,
    to: *mut u32,
    len: usize,
) -> Result<(), Box<dyn Error>> {
    // SAFETY: the caller vouches for both.
    Ok(unsafe { sys::cuMemcpyDtoDAsync_v2(to as u64, from as u64, 4 * len, stream.cast()) }
        .result()?)
}

/// # Safety
/// There are that many elements on the GPU.
pub unsafe fn fill_words(
    stream: *mut c_void,
    to: *mut u32,
    value: u32,
    len: usize,
) -> Result<(), Box<dyn Error>> {
    // SAFETY: the caller vouches for them.
    Ok(unsafe { sys::cuMemsetD32Async(to as u64, value, len, stream.cast()) }.result()?)
}

/// # Safety
/// There are as many elements on the GPU as `from` has, which is in pageable memory.
pub unsafe fn upload_words(
    stream: *mut c_void,
    from: &'static [u32],
    to: *mut u32,
) -> Result<(), Box<dyn Error>> {
    let bytes = size_of_val(from);
    // SAFETY: the caller vouches for them.
    Ok(unsafe { sys::cuMemcpyHtoDAsync_v2(to as u64, from.as_ptr().cast(), bytes, stream.cast()) }
        .result()?)
}
