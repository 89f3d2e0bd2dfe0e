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
