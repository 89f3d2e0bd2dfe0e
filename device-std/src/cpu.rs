//! A stage's context on the CPU.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use core::time::Duration;
use std::sync::LazyLock;
use std::time::Instant;

use crate::abi::{NO_ITEM, Slot};
use crate::{Accumulator, Arguments, Columns, Scalar};

/// The most chunks that a range is cut into.
const MOST_CHUNKS: usize = 256;
/// Items per pass of the vectorised loop.
const LANES: usize = 8;

/// The threads that share a stage's range. The runtime provides them.
pub trait Workers {
    /// Calls `work` once for each chunk below `chunks`, which together hold `items` items.
    /// Returns or unwinds only once no call is running.
    fn share(&self, items: usize, chunks: usize, work: &(dyn Fn(usize) + Sync));

    /// Like `share`, but each call has a thread of its own.
    fn together(&self, roles: usize, work: &(dyn Fn(usize) + Sync));
}

/// What a role unwinds with when it stops waiting because another has panicked.
pub struct Released;

/// What generated code needs to run one stage.
pub struct Context<'a> {
    /// The submission's parameters.
    pub arguments: Arguments,
    frame: *mut Slot,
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
        workers: &'a dyn Workers,
        failed_item: &'a AtomicU64,
        avx2: bool,
    ) -> Self {
        Self { arguments, frame, workers, failed_item, avx2 }
    }

    /// Whether the stage should run. The runtime has already decided that it should.
    #[inline(always)]
    pub fn healthy(&self) -> bool {
        true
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

    /// Reads a scalar from the frame.
    ///
    /// # Safety
    /// The slot exists and belongs to a scalar of type `T`.
    #[inline(always)]
    pub unsafe fn load<T: Scalar>(&self, slot: usize) -> T {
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
        unsafe { *self.frame.add(slot) = Slot::of(value) }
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

    /// Runs `item` for each index below `n`, several at a time if `WIDE`.
    ///
    /// # Safety
    /// Every column holds `n` elements, and `item` touches them through its row alone.
    #[inline(always)]
    pub unsafe fn sweep<const WIDE: bool, C: Columns, A: Accumulator>(
        &self,
        n: usize,
        columns: C,
        identity: A,
        item: impl Fn(usize, &mut C::Row, &mut A),
    ) -> A {
        if n == 0 {
            return identity;
        }
        // The cut depends on `n` alone, so that a sum does not vary with the threads.
        let size = match n.div_ceil((n / 256).clamp(16, MOST_CHUNKS)) {
            size if size > LANES => size.next_multiple_of(LANES),
            size => size,
        };
        let chunks = n.div_ceil(size);
        let mut partials = [const { MaybeUninit::<A>::uninit() }; MOST_CHUNKS];
        let sweep = Sweep {
            columns,
            item,
            partials: partials.as_mut_ptr().cast::<A>(),
            failed_item: self.failed_item,
            avx2: self.avx2,
        };
        self.workers.share(n, chunks, &|chunk| {
            let first = chunk * size;
            // SAFETY: each chunk is run once, so its items and its partial are this thread's.
            unsafe { sweep.chunk::<WIDE>(chunk, first..first + size.min(n - first)) }
        });
        // SAFETY: `share` returned, so every chunk has written its partial.
        let written = partials[..chunks].iter().map(|partial| unsafe { partial.assume_init() });
        written.fold(identity, A::combine)
    }

    /// Runs `role` for each number below `roles`, all at once.
    ///
    /// # Safety
    /// The calls share nothing but what they only read, and signals.
    #[inline(always)]
    pub unsafe fn together(&self, roles: usize, role: impl Fn(usize)) {
        struct Shared<F>(F);
        // SAFETY: the caller vouches for what the calls share.
        unsafe impl<F> Sync for Shared<F> {}
        let role = &Shared(role);
        self.workers.together(roles, &|number| (role.0)(number));
    }

    /// Runs one role's `code` as work-item `item`.
    #[inline(always)]
    pub fn play(&self, item: usize, code: impl FnOnce()) {
        let blame = Blame { item, failed_item: self.failed_item, is_role: true };
        code();
        core::mem::forget(blame);
    }

    /// Lets other roles run, after waiting for so long. Unwinds if one has panicked.
    pub(crate) fn pause(&self, waited: Duration) {
        if self.failed_item.load(Ordering::Relaxed) != NO_ITEM {
            std::panic::resume_unwind(std::boxed::Box::new(Released));
        }
        match waited.as_micros() {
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
    pub unsafe fn join<A: Accumulator>(&self, total: A) -> Option<A> {
        Some(total)
    }
}

struct Sweep<'a, C, A, F> {
    columns: C,
    item: F,
    partials: *mut A,
    failed_item: &'a AtomicU64,
    avx2: bool,
}

// SAFETY: threads touch disjoint items and partials. Generated closures capture only plain data
// and pointers to buffers that the stage does not write.
unsafe impl<C, A, F> Sync for Sweep<'_, C, A, F> {}

impl<C: Columns, A: Accumulator, F: Fn(usize, &mut C::Row, &mut A)> Sweep<'_, C, A, F> {
    #[inline(always)]
    unsafe fn chunk<const WIDE: bool>(&self, chunk: usize, items: Range<usize>) {
        // SAFETY: the caller vouches for the items, and `Context::new`'s for the processor.
        unsafe {
            let partial = match self.avx2 {
                #[cfg(target_arch = "x86_64")]
                true => self.run_avx2::<WIDE>(items),
                _ => self.run_baseline::<WIDE>(items),
            };
            self.partials.add(chunk).write(partial);
        }
    }

    /// Out of line, so that LLVM knows that stores to buffers leave `self` alone.
    #[inline(never)]
    unsafe fn run_baseline<const WIDE: bool>(&self, items: Range<usize>) -> A {
        // SAFETY: the caller vouches for the items.
        unsafe { self.run::<WIDE>(items) }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn run_avx2<const WIDE: bool>(&self, items: Range<usize>) -> A {
        // SAFETY: the caller vouches for the items.
        unsafe { self.run::<WIDE>(items) }
    }

    #[inline(always)]
    unsafe fn run<const WIDE: bool>(&self, mut items: Range<usize>) -> A {
        let mut total = [A::identity()];
        // SAFETY: the caller vouches for the items.
        unsafe {
            if WIDE {
                let mut totals = [A::identity(); LANES];
                while items.end - items.start >= LANES {
                    self.lanes(items.start, &mut totals);
                    items.start += LANES;
                }
                total = [totals.into_iter().fold(A::identity(), A::combine)];
            }
            for index in items {
                self.lanes(index, &mut total);
            }
        }
        total[0]
    }

    #[inline(always)]
    unsafe fn lanes<const N: usize>(&self, first: usize, totals: &mut [A; N]) {
        // SAFETY: the caller vouches for the items.
        let mut lanes = unsafe { self.columns.load::<N>(first, 0) };
        for (lane, total) in totals.iter_mut().enumerate() {
            let mut row = C::get(&lanes, lane);
            let blame = Blame { item: first + lane, failed_item: self.failed_item, is_role: false };
            (self.item)(first + lane, &mut row, total);
            core::mem::forget(blame);
            C::set(&mut lanes, lane, row);
        }
        // SAFETY: as above.
        unsafe { self.columns.store(first, 0, lanes) };
    }
}

/// Names the work-item while it unwinds, and costs nothing otherwise.
struct Blame<'a> {
    item: usize,
    failed_item: &'a AtomicU64,
    /// The first role to unwind is the one that panicked; it released the rest.
    is_role: bool,
}

impl Drop for Blame<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let blamed = |earlier: u64| {
            (earlier == NO_ITEM || !self.is_role).then_some(earlier.min(self.item as u64))
        };
        _ = self.failed_item.try_update(Ordering::Relaxed, Ordering::Relaxed, blamed);
    }
}
