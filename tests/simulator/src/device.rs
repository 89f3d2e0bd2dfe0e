//! The one GPU, its context, and streams and events, which have nothing to wait for.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Result, bail, ensure};
use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::CUresult::CUDA_ERROR_INVALID_CONTEXT;

use crate::graph::Graph;
use crate::{Refusal, export};

/// So few that small inputs reach every plan.
pub const MULTIPROCESSORS: usize = 3;
pub const THREADS_PER_MULTIPROCESSOR: usize = 1024;
pub const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
pub const SHARED_BYTES: usize = 227 << 10;
pub const MEMORY_BYTES: usize = 2 << 30;
const NAME: &[u8] = b"Simulated GPU\0";
const CONTEXT: usize = 1;
/// Set, it gives the GPU a display's watchdog.
const WATCHDOG: &str = "WARPWEFT_SIMULATED_WATCHDOG";

pub static STACK_BYTES: AtomicU32 = AtomicU32::new(1024);

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

pub fn require_context() -> Result<()> {
    ensure!(CURRENT.get() == CONTEXT, Refusal(CUDA_ERROR_INVALID_CONTEXT));
    Ok(())
}

#[derive(Default)]
pub struct Stream {
    pub capture: Option<Box<Graph>>,
}

fn attribute(which: CUdevice_attribute) -> Result<usize> {
    Ok(match which {
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => MULTIPROCESSORS,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => BLOCKS_PER_MULTIPROCESSOR,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => SHARED_BYTES,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => 9,
        CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => 1 << 17,
        CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT => std::env::var_os(WATCHDOG).is_some().into(),
        CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
        | CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
        | CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS => 1,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
        | CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE
        | CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH
        | CU_DEVICE_ATTRIBUTE_MPS_ENABLED => 0,
        _ => bail!("{which:?} is not simulated"),
    })
}

export! {
    cuDriverGetVersion(version: *mut i32) { *version = 13000 }
    cuInit(flags: u32) {}
    cuDeviceGetCount(count: *mut i32) { *count = 1 }
    cuDeviceGet(device: *mut i32, ordinal: i32) { *device = ordinal }
    cuDeviceGetAttribute(value: *mut i32, which: CUdevice_attribute, device: i32) { *value = attribute(which)? as i32 }
    cuDeviceGetName(name: *mut u8, len: i32, device: i32) { name.copy_from(NAME.as_ptr(), NAME.len()) }
    cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: i32) { *uuid = [1; 16] }
    cuDeviceTotalMem_v2(bytes: *mut usize, device: i32) { *bytes = MEMORY_BYTES }
    cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) { *context = CONTEXT }

    cuCtxGetCurrent(context: *mut usize) { *context = CURRENT.get() }
    cuCtxSetCurrent(context: usize) { CURRENT.set(context) }
    cuCtxGetLimit(value: *mut usize, limit: u32) { require_context()?; *value = STACK_BYTES.load(Ordering::Relaxed) as usize }
    cuCtxSetLimit(limit: u32, value: usize) { require_context()?; STACK_BYTES.store(value.try_into()?, Ordering::Relaxed) }

    cuStreamCreate(stream: *mut *mut Stream, flags: u32) { require_context()?; *stream = Box::into_raw(Box::default()) }
    cuStreamDestroy_v2(stream: *mut Stream) { drop(Box::from_raw(stream)) }
    cuStreamQuery(stream: *mut Stream) {}
    cuStreamSynchronize(stream: *mut Stream) {}
    cuStreamWaitEvent(stream: *mut Stream, event: *mut c_void, flags: u32) {}
    cuStreamBeginCapture_v2(stream: *mut Stream, mode: u32) { (*stream).capture = Some(Box::default()) }
    cuStreamEndCapture(stream: *mut Stream, graph: *mut *mut Graph) { *graph = Box::into_raw((*stream).capture.take().unwrap_or_default()) }
    cuEventCreate(event: *mut usize, flags: u32) { require_context()?; *event = 1 }
    cuEventDestroy_v2(event: usize) {}
    cuEventRecord(event: usize, stream: *mut Stream) {}
    cuEventSynchronize(event: usize) {}
}
