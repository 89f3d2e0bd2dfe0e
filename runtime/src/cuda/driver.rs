//! Owned handles over the CUDA driver, which is loaded at run time.
//!
//! Unless a function says otherwise, it needs a [`Context`] to be current on the thread. Errors in
//! `drop` are ignored: they mean that the context is lost, which the next real call reports.

#![expect(unsafe_code, reason = "the driver is a C library")]

use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};

pub use cudarc::driver::sys::CUdevice_attribute as Attribute;
use cudarc::driver::sys::{self, CUresult};

use crate::{Error, Result};

/// Conditional nodes, and updating the kernels inside them.
const OLDEST_DRIVER: i32 = 12040;

/// Calls the driver. The caller's `unsafe` block says why the arguments are valid.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::cuda::driver::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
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

pub fn check(call: &'static str, status: CUresult) -> Result<()> {
    status.result().map_err(|error| {
        HAS_SHUT_DOWN.fetch_or(status == CUresult::CUDA_ERROR_DEINITIALIZED, Ordering::Relaxed);
        let text = |text: Result<&CStr, _>| {
            text.map(CStr::to_string_lossy).unwrap_or_default().into_owned()
        };
        Error::System {
            call,
            message: format!("{} ({})", text(error.error_string()), text(error.error_name())),
        }
    })
}

/// Loads the driver and counts the GPUs, or says why there are none. Needs no context.
pub fn initialise() -> Result<usize, String> {
    // SAFETY: loading the driver runs only its own initialisers, and the calls take no pointers
    // but to locals.
    unsafe {
        if !sys::is_culib_present() {
            return Err("no NVIDIA driver is installed".into());
        }
        let version = fetch!(cuDriverGetVersion()).map_err(|error| error.to_string())?;
        if version < OLDEST_DRIVER {
            return Err(format!(
                "the NVIDIA driver supports CUDA {}.{}, and 12.4 (driver 550) is needed: update it",
                version / 1000,
                version % 1000 / 10
            ));
        }
        call!(cuInit(0))
            .and_then(|()| fetch!(cuDeviceGetCount()))
            .map(|count| count as usize)
            .map_err(|error| error.to_string())
    }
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
            sys::cuEventDestroy_v2(event);
            outcome
        }
    }

    /// Fails if the context has been lost.
    pub fn check(&self) -> Result<()> {
        // SAFETY: the stream is valid.
        match unsafe { sys::cuStreamQuery(self.0) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(()),
            status => check("the GPU", status),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again, and the driver lets queued work finish.
        unsafe { sys::cuStreamDestroy_v2(self.0) };
    }
}

pub struct Module(sys::CUmodule);

impl Module {
    pub fn load(ptx: &str) -> Result<Self> {
        use sys::CUjit_option::*;
        let mut log = [0u8; 2048];
        let mut options = [
            CU_JIT_ERROR_LOG_BUFFER,
            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            CU_JIT_GENERATE_LINE_INFO,
        ];
        let mut values: [*mut c_void; 3] = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(log.len()),
            ptr::without_provenance_mut(1),
        ];
        let ptx = c_string(ptx);
        // SAFETY: the text ends in a zero, and the options match their values.
        let loaded = unsafe {
            fetch!(cuModuleLoadDataEx(
                ptx.as_ptr().cast(),
                options.len() as u32,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        };
        loaded.map(Self).map_err(|error| Error::System {
            call: "compiling PTX",
            message: format!("{error}\n{}", text(&log)),
        })
    }

    /// Finds a kernel and loads it now, whatever `CUDA_MODULE_LOADING` says. It is valid while the
    /// module is.
    pub fn kernel(&self, name: &str) -> Result<Function> {
        // SAFETY: the module is valid, and the name ends in a zero.
        unsafe {
            let function = fetch!(cuModuleGetFunction(self.0, c_string(name).as_ptr()))?;
            call!(cuFuncLoad(function))?;
            Ok(Function(function))
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: whatever uses its kernels keeps the module alive.
        unsafe { sys::cuModuleUnload(self.0) };
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("the build step writes no zeros")
}

#[derive(Clone, Copy)]
pub struct Function(pub(super) sys::CUfunction);

impl Function {
    /// The size of the kernel's one parameter.
    pub fn parameter_bytes(self) -> Result<usize> {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the function is valid.
        unsafe { call!(cuFuncGetParamInfo(self.0, 0, &mut offset, &mut size))? };
        Ok(size)
    }

    /// Lets a block have all the `bytes` of shared memory that the GPU offers, and returns how many
    /// are not taken by the kernel's own variables.
    pub fn allow_shared_memory(self, bytes: usize) -> Result<usize> {
        use sys::CUfunction_attribute::*;
        // SAFETY: the function is valid.
        unsafe {
            let left = bytes as i32
                - fetch!(cuFuncGetAttribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, self.0))?;
            call!(cuFuncSetAttribute(
                self.0,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                left
            ))?;
            Ok(left as usize)
        }
    }

    /// How many blocks fit on a multiprocessor at once.
    pub fn blocks_per_multiprocessor(self, threads: u32, shared_bytes: u32) -> Result<usize> {
        // SAFETY: the function is valid.
        unsafe {
            fetch!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                self.0,
                threads as i32,
                shared_bytes as usize
            ))
            .map(|blocks| blocks as usize)
        }
    }

    /// Runs one thread of the kernel, and waits for it.
    ///
    /// # Safety
    /// `parameter` is what the kernel expects.
    pub unsafe fn run_alone<T>(self, mut parameter: T) -> Result<()> {
        let (mut parameters, stream) = ([(&raw mut parameter).cast()], Stream::new()?);
        // SAFETY: the caller vouches for the parameter.
        unsafe {
            call!(cuLaunchKernel(
                self.0,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                stream.0,
                parameters.as_mut_ptr(),
                null_mut()
            ))?
        };
        stream.finish()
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

thread_safe!(Context, Stream, Module, Function);
