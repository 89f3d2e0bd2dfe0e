//! A physical GPU, and memory that it can reach.

#![expect(unsafe_code, reason = "allocates and copies through the driver")]

use std::fmt;

use cudarc::driver::sys::{self, CUresult};

use super::driver::{self, Attribute, Context, THREAD_STREAM, call, check, fetch};
use crate::{Error, Result};

/// One for each GPU in use, for as long as the process lives.
pub struct Card {
    ordinal: usize,
    pub(super) device: driver::Device,
    pub(super) context: Context,
    pub(super) memory: usize,
    /// Whether it is sm_90 or later.
    pub(super) is_hopper: bool,
    pub(super) cache_bytes: usize,
    pub(super) bytes_per_microsecond: f64,
}

impl Card {
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        let device = driver::Device::get(ordinal)?;
        let kilohertz = device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        let bus_bits = device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?;
        Ok(Box::leak(Box::new(Self {
            ordinal,
            device,
            context: device.primary_context()?,
            memory: device.memory()?,
            is_hopper: device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? >= 9,
            cache_bytes: device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            // Two transfers a cycle. A GPU that shares the host's memory may report no clock.
            bytes_per_microsecond: (2.0 * kilohertz as f64 / 1e3 * bus_bits as f64 / 8.0).max(1e5),
        })))
    }

    /// Memory from the driver's pool, since `cuMemFree` would wait for every running kernel.
    pub fn zeroed(&'static self, bytes: u128) -> Result<DeviceMemory> {
        let exhausted = Error::OutOfMemory { bytes, place: "GPU" };
        let size = usize::try_from(bytes).ok().filter(|size| *size <= self.memory).ok_or(exhausted.clone())?;
        self.context.enter()?;
        let mut address = 0;
        // SAFETY: the range that is cleared is the one just allocated.
        unsafe {
            match sys::cuMemAllocAsync(&mut address, size, THREAD_STREAM) {
                CUresult::CUDA_ERROR_OUT_OF_MEMORY => return Err(exhausted),
                status => check("cuMemAllocAsync", status)?,
            }
            let memory = DeviceMemory { card: self, address: address as usize };
            call!(cuMemsetD8Async(address, 0, size, THREAD_STREAM))?;
            driver::finish_thread_stream().map(|()| memory)
        }
    }

    /// Copies `bytes`, clears the destination's `poison` word unless that is null, and waits.
    ///
    /// # Safety
    /// The addresses are valid, on this card or on the host, and nothing that conflicts runs meanwhile.
    pub unsafe fn transfer(&self, from: usize, to: usize, bytes: usize, poison: usize) -> Result<()> {
        self.context.enter()?;
        // SAFETY: the caller vouches for the addresses.
        unsafe {
            // Not a memset, which is a kernel and would wait for a free multiprocessor.
            if poison != 0 {
                call!(cuMemcpyHtoDAsync_v2(poison as u64, (&0u32 as *const u32).cast(), 4, THREAD_STREAM))?;
            }
            if bytes > 0 {
                call!(cuMemcpyAsync(to as u64, from as u64, bytes, THREAD_STREAM))?;
            }
        }
        driver::finish_thread_stream()
    }

    /// Zeroed host memory that GPUs reach directly, at the same address.
    pub fn pinned(&'static self, bytes: usize) -> Result<PinnedMemory> {
        self.context.enter()?;
        // SAFETY: the range that is cleared is the one just allocated.
        unsafe {
            let start = fetch!(cuMemHostAlloc(bytes.max(1), sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP));
            let start = start.map_err(|_| Error::OutOfMemory { bytes: bytes as u128, place: "host" })?;
            start.cast::<u8>().write_bytes(0, bytes);
            Ok(PinnedMemory { card: self, address: start.expose_provenance() })
        }
    }
}

impl PartialEq for Card {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
    }
}

impl fmt::Debug for Card {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ordinal.fmt(to)
    }
}

/// Whoever launches work on this keeps it alive until that work has finished.
pub struct DeviceMemory {
    card: &'static Card,
    pub address: usize,
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: nothing uses the memory any more. The wait lets any thread's next allocation have it.
        _ = self.card.context.enter().and_then(|()| unsafe { call!(cuMemFreeAsync(self.address as u64, THREAD_STREAM)) }).and_then(|()| driver::finish_thread_stream());
    }
}

/// Like [`DeviceMemory`].
pub struct PinnedMemory {
    card: &'static Card,
    pub address: usize,
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        // SAFETY: nothing uses the memory any more.
        _ = self.card.context.enter().and_then(|()| unsafe { call!(cuMemFreeHost(std::ptr::with_exposed_provenance_mut(self.address))) });
    }
}
