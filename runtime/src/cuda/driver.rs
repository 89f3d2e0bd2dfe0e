//! Owned handles over the CUDA driver, which is loaded at run time.
//!
//! Unless a function says otherwise, it needs a [`Context`] to be current on the thread. Errors in
//! `drop` are ignored: they mean that the context is lost, which the next real call reports.

#![expect(unsafe_code, reason = "the driver is a C library")]

use std::ffi::CStr;
use std::fmt::{self, Display};
use std::sync::atomic::{AtomicBool, Ordering};

pub use cudarc::driver::sys::CUdevice_attribute as Attribute;
use cudarc::driver::sys::{self, CUresult};

use crate::{Error, Result};

/// Calls the driver. The caller's `unsafe` block says why the arguments are valid.
macro_rules! status {
    ($function:ident($($argument:expr),*)) => {{
        #[cfg(feature = "intercept")]
        let status = $crate::cuda::intercept::around(stringify!($function), || {
            cudarc::driver::sys::$function($($argument),*)
        });
        #[cfg(not(feature = "intercept"))]
        let status = cudarc::driver::sys::$function($($argument),*);
        status
    }};
}
pub(super) use status;

/// Like `status!`, with a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::cuda::driver::check(stringify!($function), $crate::cuda::driver::status!($function($($argument),*)))
    };
}
pub(super) use call;

/// Like `call!`, for a function that returns a value through its first parameter.
macro_rules! fetch {
    ($function:ident($($argument:expr),*)) => {{
        let mut value = std::mem::zeroed();
        $crate::cuda::driver::call!($function(&mut value $(, $argument)*)).map(|()| value)
    }};
}
pub(super) use fetch;

static HAS_SHUT_DOWN: AtomicBool = AtomicBool::new(false);

/// Whether the driver has been seen to be gone, as it is once the process is exiting.
pub fn has_shut_down() -> bool {
    HAS_SHUT_DOWN.load(Ordering::Relaxed)
}

/// After one of these, every call in the context gives it again.
const STICKY: [CUresult; 12] = [
    CUresult::CUDA_ERROR_ECC_UNCORRECTABLE,
    CUresult::CUDA_ERROR_NVLINK_UNCORRECTABLE,
    CUresult::CUDA_ERROR_CONTAINED,
    CUresult::CUDA_ERROR_ILLEGAL_ADDRESS,
    CUresult::CUDA_ERROR_LAUNCH_TIMEOUT,
    CUresult::CUDA_ERROR_ASSERT,
    CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUresult::CUDA_ERROR_MISALIGNED_ADDRESS,
    CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUresult::CUDA_ERROR_INVALID_PC,
    CUresult::CUDA_ERROR_LAUNCH_FAILED,
];

pub fn check(call: &'static str, status: CUresult) -> Result<()> {
    status.result().map_err(|error| {
        HAS_SHUT_DOWN.fetch_or(status == CUresult::CUDA_ERROR_DEINITIALIZED, Ordering::Relaxed);
        let [words, name] = [error.error_string(), error.error_name()]
            .map(|text| text.map(CStr::to_string_lossy).unwrap_or_default());
        let message = format!("{words} ({name})");
        match STICKY.contains(&status) {
            true => Error::Lost(message),
            false => Error::System { call, message },
        }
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
    // SAFETY: loading the driver runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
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

/// A physical GPU. Its methods need no context.
#[derive(Clone, Copy)]
pub struct Device(pub(super) sys::CUdevice);

impl Device {
    pub fn get(ordinal: usize) -> Result<Self> {
        // SAFETY: takes only a number.
        unsafe { fetch!(cuDeviceGet(ordinal as i32)).map(Self) }
    }

    pub fn attribute(self, attribute: Attribute) -> Result<usize> {
        // SAFETY: the device is valid.
        unsafe { fetch!(cuDeviceGetAttribute(attribute, self.0)).map(|value| value as usize) }
    }

    pub fn memory(self) -> Result<usize> {
        // SAFETY: the device is valid.
        unsafe { fetch!(cuDeviceTotalMem_v2(self.0)) }
    }

    pub fn name(self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the length is the array's.
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, self.0))? };
        Ok(text(&name))
    }

    /// The context that the CUDA runtime and other libraries use too. It is never released.
    pub fn primary_context(self) -> Result<Context> {
        // SAFETY: the device is valid.
        unsafe { fetch!(cuDevicePrimaryCtxRetain(self.0)).map(Context) }
    }
}

/// Bytes up to the first zero, as text.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into_owned()
}

#[derive(Clone, Copy)]
pub struct Context(pub(super) sys::CUcontext);

impl Context {
    /// Makes the context current on this thread.
    pub fn enter(self) -> Result<()> {
        // SAFETY: a context outlives everything that holds its handle.
        unsafe { call!(cuCtxSetCurrent(self.0)) }
    }

    /// Gives each thread a stack of at least `bytes`, and makes the context current.
    pub fn reserve_stack(self, bytes: usize) -> Result<()> {
        static CHANGING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let (_alone, limit) = (CHANGING.lock(), sys::CUlimit::CU_LIMIT_STACK_SIZE);
        self.enter()?;
        // SAFETY: takes only numbers.
        unsafe {
            match fetch!(cuCtxGetLimit(limit))? < bytes {
                true => call!(cuCtxSetLimit(limit, bytes)),
                false => Ok(()),
            }
        }
    }
}

pub struct Stream(pub(super) sys::CUstream);

impl Stream {
    /// A stream of the current context, which its own calls need not be.
    pub fn new() -> Result<Self> {
        // SAFETY: takes only flags.
        unsafe {
            fetch!(cuStreamCreate(sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)).map(Self)
        }
    }

    /// Holds later work back until the counter has reached `count`, modulo 2³².
    ///
    /// # Safety
    /// `counter` stays valid device memory, and work that is already launched will raise it.
    pub unsafe fn wait_for(&self, counter: usize, count: u32) -> Result<()> {
        let at_least = sys::CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_GEQ as u32;
        // SAFETY: the caller vouches for the counter.
        unsafe { call!(cuStreamWaitValue32_v2(self.0, counter as u64, count, at_least)) }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the stream is valid.
        unsafe { call!(cuStreamSynchronize(self.0)) }
    }

    /// Like [`finish`](Self::finish), but first lets `enqueue` add work that is not waited for.
    /// The stream's context must be current.
    pub fn finish_ahead_of(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: the stream is valid, and the event is this function's.
        unsafe {
            let event = fetch!(cuEventCreate(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
            let outcome = call!(cuEventRecord(event, self.0))
                .and_then(|()| enqueue())
                .and_then(|()| call!(cuEventSynchronize(event)));
            status!(cuEventDestroy_v2(event));
            outcome
        }
    }

    /// Fails if the context has been lost.
    pub fn check(&self) -> Result<()> {
        // SAFETY: the stream is valid.
        match unsafe { status!(cuStreamQuery(self.0)) } {
            CUresult::CUDA_SUCCESS | CUresult::CUDA_ERROR_NOT_READY => Ok(()),
            // Only a wait that fails too shows that nothing is running any more.
            _ => self.finish(),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again, and the driver lets queued work finish.
        unsafe { status!(cuStreamDestroy_v2(self.0)) };
    }
}

macro_rules! thread_safe {
    ($($handle:ty),*) => {$(
        // SAFETY: the driver's handles work from any thread. A graph's calls, which must not
        // overlap, take `&mut`.
        unsafe impl Send for $handle {}
        // SAFETY: as above.
        unsafe impl Sync for $handle {}
    )*};
}
pub(super) use thread_safe;

thread_safe!(Context, Stream);
