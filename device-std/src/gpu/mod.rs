//! A stage's context on the GPU.

mod atomic;
mod block;
mod bundle;
mod entry;
mod fault;
mod instructions;
mod join;
mod ledger;
mod resident;
mod scan;
pub(crate) mod staging;
mod support;
mod sweep;
pub(crate) mod team;
mod tiles;
mod warp;

use core::marker::PhantomData;
use core::time::Duration;

use crate::abi::{Frame, Header, Links, Slot, notes};
use crate::{Arguments, Call, Scalar, Venue};
pub use bundle::{Bundled, run_bundle};
pub use entry::{called_entries, enter, introduce};
use instructions as ptx;
#[cfg(feature = "half")]
pub(crate) use instructions::{narrow_to_f16, widen_f16};
pub use resident::{MOST_TURNS, Resident};

/// Has no interior mutability, however deeply.
pub auto trait Frozen {}

impl<T: ?Sized> !Frozen for core::cell::UnsafeCell<T> {}

/// The quotient and the remainder. A GPU has no divider, so this leaves a loop only a multiplication.
#[inline(always)]
pub(crate) fn divide(number: u32, by: u32) -> (u32, u32) {
    if core::intrinsics::is_val_statically_known(by) {
        return (number / by, number % by);
    }
    // Short by one at most.
    let quotient = ((u64::from(number) * u64::from(u32::MAX / by)) >> 32) as u32;
    let remainder = number - quotient * by;
    if remainder >= by { (quotient + 1, remainder - by) } else { (quotient, remainder) }
}

/// Calls `visit` with each number below `count`, a constant of at most 32. Written out, since a
/// loop that LLVM left rolled would put the arrays that it indexes in local memory.
#[inline(always)]
fn unrolled(count: usize, mut visit: impl FnMut(usize)) {
    macro_rules! each {
        ($($number:literal)*) => {$(
            if $number >= count {
                return;
            }
            visit($number);
        )*};
    }
    each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
}

/// What generated code needs to run one stage. The methods are those of the CPU's context.
pub struct Context<'a> {
    /// The submission's parameters.
    pub arguments: Arguments,
    header: Header,
    /// Whether a kernel that overlaps this one, or this one itself, may write the group's inputs.
    inputs_change: bool,
    /// The threads that run the stage, if it is in a bundle.
    crew: Option<bundle::Crew>,
    params: PhantomData<&'a ()>,
}

#[allow(clippy::missing_safety_doc, reason = "documented on the CPU's context")]
impl Context<'_> {
    #[inline(always)]
    unsafe fn new<V: Venue>(header: Header, arguments: Arguments, is_resident: bool) -> Self {
        if !V::IS_BUNDLED {
            notes::frame(header.frame);
            notes::item(crate::abi::NO_ITEM as usize);
        }
        Self {
            arguments,
            header: if V::IS_CALLED {
                header
            } else {
                Header { links: Links::default(), ..header }
            },
            inputs_change: V::IS_CALLED && !is_resident,
            crew: None,
            params: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn links(&self) -> Links {
        self.header.links
    }

    pub unsafe fn call(&self, _site: usize) -> Call<'_> {
        unreachable!("calls are bound on the host")
    }

    #[inline(always)]
    pub fn follow(&self) {
        if self.crew.is_none() {
            notes::follows_kernel(self.header.frame);
        }
    }

    #[inline(always)]
    pub fn dry_run(&self) -> usize {
        if self.crew.is_none() && notes::needs_dry_runs() != 0 { self.header.dry_run } else { 0 }
    }

    #[inline(always)]
    pub fn input<T>(&self, address: usize, len: usize) -> *const T {
        if self.inputs_change { Self::mutable(address) } else { Self::constant(address, len) }
    }

    #[inline(always)]
    pub fn leads(&self) -> bool {
        match self.crew {
            Some(crew) => crew.rank == 0,
            // Where there is a block to spare, it is the last.
            None => ptx::block() == ptx::blocks() - 1 && ptx::thread() == 0,
        }
    }

    #[inline(always)]
    pub fn constant<T>(address: usize, len: usize) -> *const T {
        notes::constant(address, len * size_of::<T>(), align_of::<T>()).cast()
    }

    #[inline(always)]
    pub fn mutable<T>(address: usize) -> *mut T {
        notes::global(address).cast()
    }

    #[inline(always)]
    pub fn start_atomics<T>(&self, elements: *mut T, len: usize) -> *mut T {
        match self.crew {
            Some(_) => elements,
            None => notes::atomics_start(elements.cast(), len * size_of::<T>()).cast(),
        }
    }

    #[inline(always)]
    pub fn end_atomics<T>(&self, elements: *mut T) {
        if self.crew.is_none() {
            notes::atomics_end(elements.cast());
        }
    }

    #[inline(always)]
    pub unsafe fn load<T: Scalar>(&self, slot: usize) -> T {
        // SAFETY: the caller vouches for the slot.
        unsafe { self.load_linked(self.links().first_slot + slot) }
    }

    #[inline(always)]
    pub unsafe fn load_linked<T: Scalar>(&self, slot: usize) -> T {
        let mut value = Slot::default();
        let address = slot_address(self.header.frame, slot);
        // SAFETY: the caller vouches for the slot.
        unsafe {
            for word in 0..size_of::<T>().div_ceil(8) {
                value.0[word] = ptx::load_now(address + 8 * word);
            }
            value.get()
        }
    }

    #[inline(always)]
    pub unsafe fn store<T: Scalar>(&self, slot: usize, value: T) {
        // SAFETY: the caller vouches for the slot.
        unsafe {
            let address = slot_address(self.header.frame, self.links().first_slot + slot);
            let (words, value) = (Self::mutable::<u64>(address), Slot::of(value));
            for word in 0..size_of::<T>().div_ceil(8) {
                *words.add(word) = value.0[word];
            }
        }
    }

    #[inline(always)]
    pub(crate) unsafe fn read_lanes<T, const N: usize>(from: *const T) -> [T; N] {
        // SAFETY: buffers are aligned to 16 bytes and `N` divides the index, so the lanes are as
        // aligned as their size is.
        unsafe {
            match size_of::<[T; N]>() {
                // As one number, which LLVM cannot split among the branches that use its lanes.
                16 if N > 1 => core::mem::transmute_copy(&from.cast::<u128>().read()),
                size if size % 16 == 0 => from.cast::<Aligned<u128, [T; N]>>().read().1,
                size if size % 8 == 0 => from.cast::<Aligned<u64, [T; N]>>().read().1,
                size if size % 4 == 0 => from.cast::<Aligned<u32, [T; N]>>().read().1,
                _ => from.cast::<[T; N]>().read(),
            }
        }
    }

    #[inline(always)]
    pub(crate) unsafe fn write_lanes<T, const N: usize>(to: *mut T, lanes: [T; N]) {
        // SAFETY: as in `read_lanes`.
        unsafe {
            match size_of::<[T; N]>() {
                size if size % 16 == 0 => to.cast::<Aligned<u128, _>>().write(Aligned([], lanes)),
                size if size % 8 == 0 => to.cast::<Aligned<u64, _>>().write(Aligned([], lanes)),
                size if size % 4 == 0 => to.cast::<Aligned<u32, _>>().write(Aligned([], lanes)),
                _ => to.cast::<[T; N]>().write(lanes),
            }
        }
    }

    /// Each role is a block of one thread, in a cooperative launch.
    #[inline(always)]
    pub unsafe fn together(&self, roles: usize, role: impl Fn(usize)) {
        if (ptx::block() as usize) < roles {
            role(ptx::block() as usize);
        }
    }

    #[inline(always)]
    pub fn play(&self, item: usize, code: impl FnOnce()) {
        notes::item(item);
        code();
    }

    /// The build step finds the loops that need it.
    #[inline(always)]
    pub fn poll(_trips: &mut u32) {}

    #[inline(always)]
    pub(crate) fn pause(&self, _waited: Duration) {
        ptx::leave_on_fault();
    }

    #[inline(always)]
    pub(crate) unsafe fn get_signal(cell: *mut u32) -> u32 {
        // SAFETY: the caller vouches for the cell.
        unsafe { ptx::load_acquire(cell as usize) }
    }

    #[inline(always)]
    pub(crate) unsafe fn set_signal(cell: *mut u32, value: u32) {
        // SAFETY: the caller vouches for the cell.
        unsafe { ptx::store_release(cell as usize, value) }
    }

    #[inline(always)]
    pub(crate) unsafe fn add_signal(cell: *mut u32, value: u32) -> u32 {
        // SAFETY: the caller vouches for the cell.
        unsafe { ptx::add_ordered(cell as usize, value) }
    }

    #[inline(always)]
    pub(crate) fn clock() -> Duration {
        Duration::from_nanos(ptx::nanoseconds())
    }

    #[inline(always)]
    pub(crate) fn multiprocessor() -> u32 {
        ptx::multiprocessor()
    }
}

#[repr(C)]
struct Aligned<Like, T>([Like; 0], T);

#[inline(always)]
fn slot_address(frame: usize, slot: usize) -> usize {
    frame + size_of::<Frame>() + slot * size_of::<Slot>()
}
