//! A physical GPU, and memory that it can reach.

#![expect(unsafe_code, reason = "allocates and copies through the driver")]

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, ptr};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::driver::sys::{self, Access};
use super::driver::{self, Attribute, Context, Handle, Status, Stream, call, check, fetch, status};
use super::features::Features;
use super::stamps::Stamps;
use crate::{Error, Result};

/// One for each GPU in use, for as long as the process lives.
pub struct Card {
    ordinal: usize,
    pub(super) device: driver::Device,
    pub(super) context: Context,
    pub(super) memory: usize,
    /// 90 for sm_90.
    pub(super) architecture: usize,
    pub(super) features: Features,
    pub(super) cache_bytes: usize,
    /// The most shared memory that a block can have.
    pub(super) shared_bytes: usize,
    pub(super) bytes_per_microsecond: f64,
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
            features: Features::of(device)?,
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
        crate::trace::is_on().then(|| self.stamps.get_or_try_init(|| Stamps::new(self))).transpose()
    }

    /// Whether a copy from `source` need not pass through the host. The first call opens the way.
    pub fn reaches(&self, source: &Self) -> bool {
        let access = Access::read_and_write_by(self.ordinal);
        // SAFETY: both devices are valid, and there is one description.
        let open = || unsafe {
            let _current = self.context.enter()?;
            if fetch!(cuDeviceCanAccessPeer(self.device.0, source.device.0))? == 0 {
                return Ok(false);
            }
            // Memory from a pool is not covered by a context's peer access.
            let pool = fetch!(cuDeviceGetDefaultMemPool(source.device.0))?;
            call!(cuMemPoolSetAccess(pool, &access, 1)).map(|()| true)
        };
        self == source
            || *self.peers.lock().entry(source.ordinal).or_insert_with(|| open().unwrap_or(false))
    }

    /// Makes its primary context current, until the result is dropped.
    pub fn enter(&self) -> Result<impl Sized + use<>> {
        self.context.enter()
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

    /// Copies `bytes`, clears the destination's `poison` word unless that is null, and waits.
    ///
    /// # Safety
    /// The addresses are valid, on this card or on the host, and nothing that conflicts runs meanwhile.
    pub unsafe fn transfer(
        &self,
        from: usize,
        to: usize,
        bytes: usize,
        poison: usize,
    ) -> Result<()> {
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

    /// Zeroed host memory that GPUs reach directly, at the same address.
    pub fn pinned(&'static self, bytes: u128) -> Result<SlowToFree> {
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

    /// Zeroed memory whose pages the driver moves between the host and the GPU.
    pub fn managed(&'static self, bytes: u128) -> Result<SlowToFree> {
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

    /// # Safety
    /// `allocate` gives that many bytes that the host can write, and `free` frees them.
    unsafe fn host_visible(
        &'static self,
        bytes: u128,
        call: &'static str,
        allocate: impl FnOnce(&mut usize, usize) -> Status,
        free: fn(usize) -> Status,
    ) -> Result<SlowToFree> {
        let _current = self.context.enter()?;
        let size =
            isize::try_from(bytes).map_err(|_| Error::OutOfMemory { bytes, place: "host" })?;
        let mut address = 0;
        allocated(call, allocate(&mut address, size.max(1) as usize), bytes, "host")?;
        // SAFETY: the range is the one just allocated.
        unsafe { ptr::with_exposed_provenance_mut::<u8>(address).write_bytes(0, bytes as usize) };
        Ok(SlowToFree { card: self, address, free })
    }

    /// Moves the pages of a managed allocation to this card.
    ///
    /// # Safety
    /// The range is managed memory.
    pub unsafe fn attract(&self, address: usize, bytes: usize) -> Result<()> {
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
pub struct SlowToFree {
    card: &'static Card,
    pub address: usize,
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
