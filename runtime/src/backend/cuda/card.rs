//! A physical GPU, and memory that it can reach.

#![expect(unsafe_code, reason = "allocates and copies through the driver")]

use std::collections::HashMap;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::driver::sys::{self, Access};
use super::driver::{self, Attribute, Context, Handle, Status, Stream, call, check, fetch, status};
use super::features;
use super::stamps::Stamps;
use crate::error::{Error, Result};
use crate::launch::trace;
use crate::plan::model::{Features, Model};
use crate::submit::memory::{Allocation, GpuMemory};

/// One for each GPU in use, for as long as the process lives.
pub struct Card {
    ordinal: usize,
    pub(super) device: driver::Device,
    pub(super) context: Context,
    pub(super) memory: usize,
    /// 90 for sm_90.
    pub(super) architecture: usize,
    pub(super) features: Features,
    cache_bytes: usize,
    /// The most shared memory that a block can have.
    pub(super) shared_bytes: usize,
    bytes_per_microsecond: f64,
    idle_streams: Mutex<Vec<Stream>>,
    /// Made beforehand, so that freeing memory needs nothing new.
    freeing: Stream,
    in_use: AtomicUsize,
    stamps: OnceCell<Stamps>,
    /// Whether it can copy straight from each other card that it has been asked to.
    peers: Mutex<HashMap<usize, bool>>,
}

impl Card {
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        static OPEN: Mutex<Vec<&Card>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock();
        if let Some(card) = open.iter().find(|card| card.ordinal == ordinal) {
            return Ok(card);
        }
        let device = driver::Device::get(ordinal)?;
        let kilohertz = device.attribute(Attribute::MemoryKilohertz)?;
        let bus_bits = device.attribute(Attribute::MemoryBusBits)?;
        let context = device.primary_context()?;
        let _current = context.enter()?;
        open.push(Box::leak(Box::new(Self {
            ordinal,
            device,
            context,
            memory: device.memory()?,
            architecture: 10 * device.attribute(Attribute::Major)?
                + device.attribute(Attribute::Minor)?,
            features: features::of(device)?,
            cache_bytes: device.attribute(Attribute::CacheBytes)?,
            shared_bytes: device.attribute(Attribute::MostSharedBytes)?,
            // Two transfers a cycle. A GPU that shares the host's memory may report no clock.
            bytes_per_microsecond: (2.0 * kilohertz as f64 / 1e3 * bus_bits as f64 / 8.0).max(1e5),
            idle_streams: Mutex::default(),
            freeing: Stream::new()?,
            in_use: 0.into(),
            stamps: OnceCell::new(),
            peers: Mutex::default(),
        })));
        Ok(open[open.len() - 1])
    }

    /// Lets `work` use a stream of its own, and waits for that. The driver's per-thread stream would
    /// do, but for keeping its thread from ending once the context is lost.
    pub(super) fn at_once<T>(&self, work: impl FnOnce(Handle) -> Result<T>) -> Result<T> {
        let _current = self.context.enter()?;
        let idle = self.idle_streams.lock().pop();
        let stream = idle.map_or_else(Stream::new, Ok)?;
        let (outcome, finished) = (work(stream.0), stream.finish());
        self.idle_streams.lock().push(stream);
        finished.and(outcome)
    }

    pub(super) fn trim(&self) {
        self.idle_streams.lock().clear();
    }

    /// Its part of the trace, if there is one.
    pub(super) fn stamps(&'static self) -> Result<Option<&'static Stamps>> {
        trace::is_on().then(|| self.stamps.get_or_try_init(|| Stamps::new(self))).transpose()
    }

    /// What the planner needs to know of so many of its multiprocessors.
    pub(super) fn model(&self, multiprocessors: usize) -> Model {
        let Self { cache_bytes, bytes_per_microsecond, .. } = *self;
        Model {
            multiprocessors,
            cache_bytes,
            bytes_per_microsecond,
            features: self.features.clone(),
        }
    }

    pub fn in_use(&self) -> usize {
        self.in_use.load(Ordering::Relaxed)
    }

    /// Memory from the driver's pool, since `cuMemFree` would wait for every running kernel.
    pub fn zeroed(&'static self, bytes: u128) -> Result<DeviceMemory> {
        let (size, place) =
            (usize::try_from(bytes).ok().filter(|size| *size <= self.memory), "GPU");
        let size = size.ok_or(Error::OutOfMemory { bytes, place })?;
        let mut address = 0;
        // SAFETY: the range that is cleared is the one just allocated.
        self.at_once(|stream| unsafe {
            allocated(
                "cuMemAllocAsync",
                status!(cuMemAllocAsync(&mut address, size, stream)),
                bytes,
                place,
            )?;
            self.in_use.fetch_add(size, Ordering::Relaxed);
            let memory = DeviceMemory { card: self, address, bytes: size };
            // It is not freed before its stream has finished.
            Ok((call!(cuMemsetD8Async(address, 0, size, stream)), memory))
        })
        .and_then(|(cleared, memory)| cleared.map(|()| memory))
    }

    /// # Safety
    /// `allocate` gives that many bytes that the host can write, and `free` frees them.
    unsafe fn host_visible(
        &'static self,
        bytes: u128,
        call: &'static str,
        allocate: impl FnOnce(&mut usize, usize) -> Status,
        free: fn(usize) -> Status,
    ) -> Result<Allocation> {
        let _current = self.context.enter()?;
        let size =
            isize::try_from(bytes).map_err(|_| Error::OutOfMemory { bytes, place: "host" })?;
        let mut address = 0;
        allocated(call, allocate(&mut address, size.max(1) as usize), bytes, "host")?;
        // SAFETY: the range is the one just allocated.
        unsafe { ptr::with_exposed_provenance_mut::<u8>(address).write_bytes(0, bytes as usize) };
        Ok(Allocation { address, _owner: Box::new(SlowToFree { card: self, address, free }) })
    }
}

impl GpuMemory for Card {
    fn ordinal(&self) -> usize {
        self.ordinal
    }

    fn on_device(&'static self, bytes: u128) -> Result<Allocation> {
        self.zeroed(bytes)
            .map(|memory| Allocation { address: memory.address, _owner: Box::new(memory) })
    }

    fn pinned(&'static self, bytes: u128) -> Result<Allocation> {
        // SAFETY: takes only a size and flags, and frees what that returned.
        unsafe {
            self.host_visible(
                bytes,
                "cuMemHostAlloc",
                |start, size| {
                    status!(cuMemHostAlloc(start, size, sys::HOST_ALLOC_PORTABLE_AND_MAPPED))
                },
                |address| status!(cuMemFreeHost(address)),
            )
        }
    }

    fn managed(&'static self, bytes: u128) -> Result<Allocation> {
        // Oversubscribing a GPU's memory makes it crawl.
        if bytes > self.memory as u128 {
            return Err(Error::OutOfMemory { bytes, place: "GPU" });
        }
        // SAFETY: takes only a size and flags, and frees what that returned.
        unsafe {
            self.host_visible(
                bytes,
                "cuMemAllocManaged",
                |start, size| status!(cuMemAllocManaged(start, size, sys::MEM_ATTACH_GLOBAL)),
                |address| status!(cuMemFree_v2(address)),
            )
        }
    }

    fn reaches(&self, source: usize) -> bool {
        let access = Access::read_and_write_by(self.ordinal);
        // SAFETY: both devices are valid, and there is one description.
        let open = || unsafe {
            let (source, _current) = (Self::open(source)?, self.context.enter()?);
            if fetch!(cuDeviceCanAccessPeer(self.device.0, source.device.0))? == 0 {
                return Ok(false);
            }
            // Memory from a pool is not covered by a context's peer access.
            let pool = fetch!(cuDeviceGetDefaultMemPool(source.device.0))?;
            call!(cuMemPoolSetAccess(pool, &access, 1)).map(|()| true)
        };
        self.ordinal == source
            || *self.peers.lock().entry(source).or_insert_with(|| open().unwrap_or(false))
    }

    unsafe fn transfer(&self, from: usize, to: usize, bytes: usize, poison: usize) -> Result<()> {
        // SAFETY: the caller vouches for the addresses.
        self.at_once(|stream| unsafe {
            if bytes > 0 {
                call!(cuMemcpyAsync(to, from, bytes, stream))?;
            }
            // Not a memset, which is a kernel and would wait for a free multiprocessor.
            if poison != 0 {
                call!(cuMemcpyHtoDAsync_v2(poison, (&0u32 as *const u32).cast(), 4, stream))?;
            }
            Ok(())
        })
    }

    unsafe fn attract(&self, address: usize, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the range.
        self.at_once(|stream| unsafe {
            call!(cuMemPrefetchAsync(address, bytes, self.device.0, stream))
        })
    }
}

fn allocated(call: &'static str, status: Status, bytes: u128, place: &'static str) -> Result<()> {
    match status {
        // The second is the answer to a size that no machine has.
        Status::OUT_OF_MEMORY | Status::INVALID_VALUE => Err(Error::OutOfMemory { bytes, place }),
        _ => check(call, status),
    }
}

/// Whoever launches work on this keeps it alive until that work has finished.
pub struct DeviceMemory {
    card: &'static Card,
    pub address: usize,
    pub bytes: usize,
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        self.card.in_use.fetch_sub(self.bytes, Ordering::Relaxed);
        let _current = self.card.context.enter();
        // SAFETY: nothing uses the memory any more.
        unsafe { status!(cuMemFreeAsync(self.address, self.card.freeing.0)) };
        // The wait lets any thread's next allocation have it.
        _ = self.card.freeing.finish();
    }
}

/// Memory that the driver frees only once the GPU is idle, so another thread does the waiting.
struct SlowToFree {
    card: &'static Card,
    address: usize,
    free: fn(usize) -> Status,
}

impl Drop for SlowToFree {
    fn drop(&mut self) {
        let Self { card, address, free } = *self;
        let release = move || _ = (card.context.enter(), free(address));
        if std::thread::Builder::new().spawn(release).is_err() {
            release();
        }
    }
}
