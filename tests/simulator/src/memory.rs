//! Global memory, which is the process's own, with a table of what kernels may touch.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use cudarc::driver::sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY;
use nvptx_builder::ptx::interpreter::Host;
use parking_lot::RwLock;

use crate::device::{MEMORY_BYTES, Stream, require_context};
use crate::graph::{self, Work};
use crate::{Refusal, export};

const ALIGNMENT: usize = 256;

/// The size of each allocation, by its address.
static ALLOCATIONS: RwLock<BTreeMap<usize, usize>> = RwLock::new(BTreeMap::new());
static BYTES_IN_USE: AtomicUsize = AtomicUsize::new(0);

fn allocate(bytes: usize) -> Result<usize> {
    let grown = |used: usize| used.checked_add(bytes).filter(|used| *used <= MEMORY_BYTES);
    BYTES_IN_USE
        .try_update(Ordering::Relaxed, Ordering::Relaxed, grown)
        .map_err(|_| Refusal(CUDA_ERROR_OUT_OF_MEMORY))?;
    // SAFETY: the size is not zero.
    let start = unsafe { alloc::alloc_zeroed(Layout::from_size_align(bytes.max(1), ALIGNMENT)?) };
    ensure!(!start.is_null(), Refusal(CUDA_ERROR_OUT_OF_MEMORY));
    ALLOCATIONS.write().insert(start.expose_provenance(), bytes);
    Ok(start.addr())
}

fn free(address: usize) -> Result<()> {
    let bytes = ALLOCATIONS.write().remove(&address).context("that is no allocation")?;
    BYTES_IN_USE.fetch_sub(bytes, Ordering::Relaxed);
    // SAFETY: it was allocated with this layout.
    unsafe { alloc::dealloc(pointer(address), Layout::from_size_align(bytes.max(1), ALIGNMENT)?) };
    Ok(())
}

fn allocation_of(address: usize) -> Option<Range<usize>> {
    let allocations = ALLOCATIONS.read();
    let (start, bytes) = allocations.range(..=address).next_back()?;
    Some(*start..start + bytes).filter(|range| address <= range.end)
}

pub fn pointer(address: usize) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address)
}

/// What one launch sees of the host.
#[derive(Default)]
pub struct Memory {
    /// The allocations that it has used.
    known: Vec<Range<usize>>,
}

impl Memory {
    fn checked(&mut self, address: u64, len: usize) -> Result<*mut u8> {
        let address = address as usize;
        let holds = |range: &Range<usize>| {
            range.start <= address && address.saturating_add(len) <= range.end
        };
        if !self.known.iter().any(holds) {
            self.known.push(
                allocation_of(address).filter(holds).context("it is outside every allocation")?,
            );
        }
        Ok(pointer(address))
    }
}

impl Host for Memory {
    fn allocate(&mut self, bytes: usize) -> u64 {
        allocate(bytes).expect("a module's variables are small") as u64
    }

    fn load(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let from = self.checked(address, bytes.len())?;
        // SAFETY: the bytes are in an allocation, which whoever launched the kernel keeps alive.
        unsafe { from.copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn store(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let to = self.checked(address, bytes.len())?;
        // SAFETY: as in `load`. The host polls aligned words of this size.
        unsafe {
            match bytes.try_into() {
                Ok(word) if address.is_multiple_of(8) => AtomicU64::from_ptr(to.cast())
                    .store(u64::from_le_bytes(word), Ordering::Release),
                _ => to.copy_from(bytes.as_ptr(), bytes.len()),
            }
        }
        Ok(())
    }

    fn call(&mut self, function: &str, arguments: &[u64]) -> Result<u64> {
        // SAFETY: a handle is the address of its node's flag, and the interpreter ends a string with a zero.
        unsafe {
            match (function, arguments) {
                ("cudaGraphSetConditional", &[handle, value]) => {
                    AtomicU32::from_ptr(pointer(handle as usize).cast())
                        .store(value as u32, Ordering::Relaxed);
                }
                ("vprintf", &[_, line]) => println!(
                    "{}",
                    CStr::from_ptr(pointer(line as usize).cast::<c_char>()).to_string_lossy()
                ),
                _ => bail!("`{function}` is not simulated"),
            }
        }
        Ok(0)
    }

    fn nanoseconds(&mut self) -> u64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_nanos() as u64
    }
}

export! {
    cuMemAllocAsync(address: *mut usize, bytes: usize, stream: *mut Stream) { *address = allocate(bytes)? }
    cuMemAllocManaged(address: *mut usize, bytes: usize, flags: u32) { require_context()?; *address = allocate(bytes)? }
    cuMemHostAlloc(address: *mut usize, bytes: usize, flags: u32) { require_context()?; *address = allocate(bytes)? }
    cuMemFreeAsync(address: usize, stream: *mut Stream) { free(address)? }
    cuMemFree_v2(address: usize) { free(address)? }
    cuMemFreeHost(address: usize) { free(address)? }
    cuMemPrefetchAsync(address: usize, bytes: usize, device: i32, stream: *mut Stream) {}
    cuPointerGetAttribute(value: *mut u32, attribute: u32, address: usize) { allocation_of(address).context("it is pageable")? }

    cuMemcpyAsync(to: usize, from: usize, bytes: usize, stream: *mut Stream) { graph::enqueue(stream, Work::Copy { to, from, bytes })? }
    cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: *mut Stream) { graph::enqueue(stream, Work::Copy { to, from, bytes })? }
    cuMemcpyDtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: *mut Stream) { graph::enqueue(stream, Work::Copy { to, from, bytes })? }
    cuMemsetD8Async(to: usize, value: u8, count: usize, stream: *mut Stream) {
        graph::enqueue(stream, Work::Fill { to, element: vec![value], count })?
    }
    cuMemsetD32Async(to: usize, value: u32, count: usize, stream: *mut Stream) {
        graph::enqueue(stream, Work::Fill { to, element: value.to_le_bytes().into(), count })?
    }
}
