//! Owned handles over the CUDA driver, which is loaded at run time.
//!
//! Unless a function says otherwise, it needs a [`Context`] to be current on the thread. Errors in
//! `drop` are ignored: they mean that the context is lost, which the next real call reports.

#![expect(unsafe_code, reason = "the driver is a C library")]

mod capture;
mod device;
pub mod graph;
#[cfg(feature = "intercept")]
pub mod intercept;
mod module;
mod stream;
pub mod sys;

use std::ffi::CStr;
use std::fmt::{self, Display};
use std::sync::atomic::Ordering;

use crate::error::{DRIVER_HAS_SHUT_DOWN, Error, Loss, Result};
pub use capture::Captured;
pub use device::{Context, Current, Device};
pub use module::{Function, Module};
pub use stream::{Event, Stream};
pub use sys::{Attribute, Handle, Status};

/// Calls the driver. The caller's `unsafe` block says why the arguments are valid.
macro_rules! status {
    ($function:ident($($argument:expr),*)) => {{
        #[cfg(feature = "intercept")]
        let status = $crate::backend::cuda::driver::intercept::around(stringify!($function), || {
            $crate::backend::cuda::driver::sys::$function($($argument),*)
        });
        #[cfg(not(feature = "intercept"))]
        let status = $crate::backend::cuda::driver::sys::$function($($argument),*);
        status
    }};
}
pub(crate) use status;

/// Like `status!`, with a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::backend::cuda::driver::check(stringify!($function), $crate::backend::cuda::driver::status!($function($($argument),*)))
    };
}
pub(crate) use call;

/// Like `call!`, for a function that returns a value through its first parameter.
macro_rules! fetch {
    ($function:ident($($argument:expr),*)) => {{
        let mut value = Default::default();
        $crate::backend::cuda::driver::call!($function(&raw mut value $(, $argument)*)).map(|()| value)
    }};
}
pub(crate) use fetch;

pub fn check(call: &'static str, status: Status) -> Result<()> {
    if status == Status::SUCCESS {
        return Ok(());
    }
    DRIVER_HAS_SHUT_DOWN.fetch_or(status == Status::DEINITIALIZED, Ordering::Relaxed);
    let [words, name] = [sys::cuGetErrorString, sys::cuGetErrorName].map(|describe| {
        let mut text = std::ptr::null();
        // SAFETY: the driver gives a static string if it succeeds.
        unsafe {
            (describe(status, &mut text) == Status::SUCCESS)
                .then(|| CStr::from_ptr(text).to_string_lossy())
        }
    });
    let message = match words.zip(name) {
        _ if status == Status::MISSING => "the NVIDIA driver does not have that function".into(),
        Some((words, name)) => format!("{words} ({name})"),
        None => format!("status {}", status.0),
    };
    Err(if status.is_sticky() {
        Error::Lost(Loss { status: status.0, message })
    } else {
        Error::System { call, message }
    })
}

/// The newest CUDA that a driver supports, as it reports that: 12040 is 12.4.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Version(pub i32);

impl Version {
    /// That of PTX 8.1, and so of large parameters. Every call that no feature guards is as old.
    pub const OLDEST: Self = Self(12010);
}

impl Display for Version {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "CUDA {}.{}", self.0 / 1000, self.0 % 1000 / 10)
    }
}

/// Needs no context.
pub fn version() -> Result<Version> {
    // SAFETY: takes only a pointer to a local.
    unsafe { fetch!(cuDriverGetVersion()).map(Version) }
}

/// Loads the driver and counts the GPUs, or says why there are none. Needs no context.
pub fn initialise() -> Result<usize, String> {
    if !sys::is_installed() {
        return Err("no NVIDIA driver is installed".into());
    }
    let (version, oldest) = (version().map_err(|error| error.to_string())?, Version::OLDEST);
    if version < oldest {
        return Err(format!(
            "the NVIDIA driver is for {version}, and {oldest} is needed: update it"
        ));
    }
    // SAFETY: the calls take no pointers but to locals.
    let count = unsafe { call!(cuInit(0)).and_then(|()| fetch!(cuDeviceGetCount())) };
    count.map(|count| count as usize).map_err(|error| error.to_string())
}

/// Bytes up to the first zero, as text.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into_owned()
}
