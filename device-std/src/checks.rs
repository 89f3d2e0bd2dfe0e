//! What generated code checks the user's with.

use crate::abi::Slot;

/// Whether a team may have so many items.
pub const fn is_team_size(size: usize) -> bool {
    if size < 32 { size.is_power_of_two() } else { size <= 1024 && size.is_multiple_of(32) }
}

/// Whether a `T` is small enough to be a scalar of a group.
pub const fn fits_a_slot<T>() -> bool {
    size_of::<T>() <= size_of::<Slot>()
}

/// A hash of the constant size of a view or of shared memory.
pub const fn hash_of<L: crate::Layout>(layout: L) -> usize {
    // SAFETY: a layout is made of `usize`s.
    let words = unsafe {
        core::slice::from_raw_parts((&raw const layout).cast(), size_of::<L>() / size_of::<usize>())
    };
    crate::abi::layout(words) as usize
}

/// What a section's slot holds while the prelude computes one of its expressions.
pub const ATTEMPTING: usize = usize::MAX;

/// A literal, since formatting a constant would cost a kernel a call.
macro_rules! raised {
    () => {
        "this code failed at submit"
    };
}

/// The message of [`raise`].
pub const RAISED: &str = raised!();

/// Panics as the work-item `failure`, in whose place the runtime gives the error with that number.
#[inline(always)]
pub fn raise(context: &crate::Context, failure: usize) {
    context.play(
        failure,
        #[inline(always)]
        || panic!(raised!()),
    );
}

/// Comes before an item's first step that dry runs protect.
#[inline(always)]
pub fn trust_earlier_steps() {
    #[cfg(target_arch = "nvptx64")]
    crate::abi::notes::trusting();
}

/// The end of a range whose last index is `last`.
#[inline(always)]
#[track_caller]
pub fn past(last: usize) -> usize {
    assert!(last != usize::MAX, "the indices of a step are below `usize::MAX`");
    last + 1
}

/// Panics unless a compaction's output has room for its values.
#[inline(always)]
#[track_caller]
pub fn check_room(count: usize, room: usize) {
    assert!(count <= room, "`compact` keeps more values than its output has elements");
}

/// Its input, so that one `cfg` can switch several items off.
#[doc(hidden)]
#[macro_export]
macro_rules! items {
    ($($items:tt)*) => { $($items)* };
}
