//! A stage's context on the CPU.

mod atomic;
mod polling;
mod scan;
mod sweep;
pub(crate) mod team;

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use core::time::Duration;
use std::sync::LazyLock;
use std::time::Instant;

use crate::abi::{Links, NO_ITEM, Slot};
use crate::{Accumulator, Arguments, Call, Scalar};
pub use polling::{Released, watching};

/// The threads that share a stage's range. The runtime provides them.
pub trait Workers {
    /// Calls `work` once for each chunk below `chunks`, which together hold so many items.
    /// Returns or unwinds only once no call is running.
    fn share(&self, _items: usize, chunks: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..chunks).for_each(work);
    }

    /// Like `share`, but each call has a thread of its own.
    fn together(&self, roles: usize, work: &(dyn Fn(usize) + Sync));

    /// As in [`Header`](crate::abi::Header).
    fn dry_run(&self) -> usize {
        0
    }

    /// Where a prelude's calls are collected, or what a foreign step is given.
    fn calls(&self) -> *mut () {
        core::ptr::null_mut()
    }
}

/// The quotient and the remainder.
#[inline(always)]
pub(crate) fn divide(number: u32, by: u32) -> (u32, u32) {
    (number / by, number % by)
}

/// What generated code needs to run one stage.
pub struct Context<'a> {
    /// The submission's parameters.
    pub arguments: Arguments,
    frame: *mut Slot,
    links: Links,
    workers: &'a dyn Workers,
    failed_item: &'a AtomicU64,
    avx2: bool,
}

impl<'a> Context<'a> {
    /// A context whose scalars live at `frame`. A work-item that panics lowers `failed_item`
    /// to its index.
    ///
    /// # Safety
    /// The parameters and the frame are laid out as the group's schedule says, stay alive, and
    /// nothing that conflicts with the stage runs meanwhile. `avx2` is set only if the processor
    /// has AVX2 and FMA.
    pub unsafe fn new(
        arguments: Arguments,
        frame: *mut Slot,
        links: Links,
        workers: &'a dyn Workers,
        failed_item: &'a AtomicU64,
        avx2: bool,
    ) -> Self {
        Self { arguments, frame, links, workers, failed_item, avx2 }
    }

    #[inline(always)]
    pub(crate) fn links(&self) -> Links {
        self.links
    }

    /// Starts a call.
    ///
    /// # Safety
    /// This is a foreign step, or the prelude of a group that has such a site.
    #[inline(always)]
    pub unsafe fn call(&self, site: usize) -> Call<'_> {
        // SAFETY: the caller's promise covers this.
        unsafe { Call::new(self.workers.calls(), site) }
    }

    /// The elements at `address`, which the group does not write. Its caller may.
    #[inline(always)]
    pub fn input<T>(&self, address: usize, len: usize) -> *const T {
        Self::constant(address, len)
    }

    /// Waits for the stages before this one, and stops if one has failed. Here the runtime has.
    #[inline(always)]
    pub fn follow(&self) {}

    /// Zero, or which of the stage's dry runs this is. In one, some of its first steps run for each
    /// item, and store nothing.
    #[inline(always)]
    pub fn dry_run(&self) -> usize {
        self.workers.dry_run()
    }

    /// Whether this is the one thread that runs serial steps.
    #[inline(always)]
    pub fn leads(&self) -> bool {
        true
    }

    /// The elements at `address`, which nothing writes during the submission.
    #[inline(always)]
    pub fn constant<T>(address: usize, _len: usize) -> *const T {
        core::ptr::with_exposed_provenance(address)
    }

    /// The elements at `address`.
    #[inline(always)]
    pub fn mutable<T>(address: usize) -> *mut T {
        core::ptr::with_exposed_provenance_mut(address)
    }

    /// Starts a sweep's atomic operations on `len` elements, which go through the result.
    #[inline(always)]
    pub fn start_atomics<T>(&self, elements: *mut T, _len: usize) -> *mut T {
        elements
    }

    /// Ends them. A GPU may have put some off until now.
    #[inline(always)]
    pub fn end_atomics<T>(&self, _elements: *mut T) {}

    /// Reads a scalar from the frame.
    ///
    /// # Safety
    /// The slot exists and belongs to a scalar of type `T`.
    #[inline(always)]
    pub unsafe fn load<T: Scalar>(&self, slot: usize) -> T {
        // SAFETY: the caller vouches for the slot.
        unsafe { self.load_linked(self.links.first_slot + slot) }
    }

    /// Like [`load`](Self::load), for a slot of any group in the launch.
    ///
    /// # Safety
    /// As for `load`.
    #[inline(always)]
    pub unsafe fn load_linked<T: Scalar>(&self, slot: usize) -> T {
        // SAFETY: the caller vouches for the slot.
        unsafe { (*self.frame.add(slot)).get() }
    }

    /// Writes a scalar to the frame.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    #[inline(always)]
    pub unsafe fn store<T: Scalar>(&self, slot: usize, value: T) {
        // SAFETY: the caller vouches for the slot.
        unsafe { *self.frame.add(self.links.first_slot + slot) = Slot::of(value) }
    }

    #[inline(always)]
    pub(crate) unsafe fn read_lanes<T, const N: usize>(from: *const T) -> [T; N] {
        // SAFETY: the caller vouches for `N` elements.
        unsafe { from.cast::<[T; N]>().read() }
    }

    #[inline(always)]
    pub(crate) unsafe fn write_lanes<T, const N: usize>(to: *mut T, lanes: [T; N]) {
        // SAFETY: the caller vouches for `N` elements.
        unsafe { to.cast::<[T; N]>().write(lanes) }
    }

    /// Runs `role` for each number below `roles`, all at once.
    ///
    /// # Safety
    /// The calls share nothing but what they only read, and signals.
    #[inline(always)]
    pub unsafe fn together(&self, roles: usize, role: impl Fn(usize)) {
        let role = &Lent(role);
        self.workers.together(roles, &|number| role.get()(number));
    }

    /// Runs one role's `code` as work-item `item`.
    #[inline(always)]
    pub fn play(&self, item: usize, code: impl FnOnce()) {
        Self::blaming(self.failed_item, item, code);
    }

    /// Runs `code`, and makes a panic in it the work-item's.
    #[inline(always)]
    fn blaming<R>(failed_item: &AtomicU64, item: usize, code: impl FnOnce() -> R) -> R {
        let blame = Blame { item, failed_item };
        let result = code();
        core::mem::forget(blame);
        result
    }

    /// Calls `work` for each chunk, compiled for the widest instructions that the processor has.
    #[inline(always)]
    fn share(&self, items: usize, chunks: usize, work: impl Fn(usize)) {
        /// Out of line, so that LLVM knows that stores to buffers leave `work` alone.
        #[inline(never)]
        fn baseline(work: &impl Fn(usize), chunk: usize) {
            work(chunk);
        }

        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma")]
        fn wide(work: &impl Fn(usize), chunk: usize) {
            work(chunk);
        }

        let (work, avx2) = (&Lent(work), self.avx2);
        self.workers.share(items, chunks, &|chunk| match avx2 {
            // SAFETY: `new`'s caller vouches for the processor.
            #[cfg(target_arch = "x86_64")]
            true => unsafe { wide(work.get(), chunk) },
            _ => baseline(work.get(), chunk),
        });
    }

    /// Lets other roles run, after waiting for so long. Unwinds if one has panicked.
    pub(crate) fn pause(&self, waited: Duration) {
        if self.failed_item.load(Ordering::Relaxed) != NO_ITEM {
            polling::give_up();
        }
        match waited.as_micros() {
            _ if waited.is_zero() => {}
            ..200 => std::thread::yield_now(),
            _ => std::thread::sleep((waited / 16).min(Duration::from_millis(10))),
        }
    }

    pub(crate) unsafe fn get_signal(cell: *mut u32) -> u32 {
        // SAFETY: the caller vouches for the cell.
        unsafe { AtomicU32::from_ptr(cell) }.load(Ordering::Acquire)
    }

    pub(crate) unsafe fn set_signal(cell: *mut u32, value: u32) {
        // SAFETY: the caller vouches for the cell.
        unsafe { AtomicU32::from_ptr(cell) }.store(value, Ordering::Release);
    }

    pub(crate) unsafe fn add_signal(cell: *mut u32, value: u32) -> u32 {
        // SAFETY: the caller vouches for the cell.
        unsafe { AtomicU32::from_ptr(cell) }.fetch_add(value, Ordering::AcqRel)
    }

    pub(crate) fn clock() -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed()
    }

    pub(crate) fn multiprocessor() -> u32 {
        #[cfg(target_os = "linux")]
        unsafe extern "C" {
            safe fn sched_getcpu() -> i32;
        }
        #[cfg(target_os = "linux")]
        return sched_getcpu().try_into().unwrap_or_default();
        #[cfg(not(target_os = "linux"))]
        0
    }

    /// Gives the stage's totals to the one thread that goes on to its scalar steps.
    ///
    /// # Safety
    /// Always safe on the CPU.
    #[inline(always)]
    pub unsafe fn join<A: Accumulator>(&self, total: A, _sees_elements: bool) -> Option<A> {
        Some(total)
    }
}

/// Lets the threads of a stage share a closure.
struct Lent<F>(F);

// SAFETY: threads touch disjoint items. Generated closures capture only plain data, and pointers
// to buffers that the schedule lets them share.
unsafe impl<F> Sync for Lent<F> {}

impl<F> Lent<F> {
    /// A method, since a closure would capture only the field.
    fn get(&self) -> &F {
        &self.0
    }
}

/// Names the work-item while it unwinds, and costs nothing otherwise.
struct Blame<'a> {
    item: usize,
    failed_item: &'a AtomicU64,
}

impl Drop for Blame<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if !polling::is_released() {
            self.failed_item.fetch_min(self.item as u64, Ordering::Relaxed);
        }
    }
}
