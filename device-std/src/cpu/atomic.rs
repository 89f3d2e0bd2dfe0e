//! Atomic operations on the CPU. A team is one thread, so its own need no atomic instruction.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::Context;
use crate::AtomicNumber;
use crate::atomic::Operation;

/// Evaluates `$word` with `$atomic` as the element's atomic type, whichever width that has.
macro_rules! on_either_width {
    ($element:ident: $number:ident, |$atomic:ident| $word:expr) => {
        // SAFETY: the caller vouches for the element.
        $number::from_word(unsafe {
            match size_of::<$number>() {
                4 => {
                    let $atomic = AtomicU32::from_ptr($element.cast());
                    u64::from($word)
                }
                _ => {
                    let $atomic = AtomicU64::from_ptr($element.cast());
                    $word
                }
            }
        })
    };
}

#[allow(clippy::useless_conversion, clippy::unnecessary_cast, reason = "for one of the widths")]
impl Context<'_> {
    /// Gives the first of some `Atomic`s again. The build step tells them from others by `label`.
    #[inline(always)]
    pub fn label_atomics<T, const IN_TEAM: bool>(first: *mut T, _label: u32) -> *mut T {
        first
    }

    /// Comes before each operation on an `Atomic`. Where two that differ might meet, a GPU checks
    /// that they do not, and the CPU runs the items in order.
    #[inline(always)]
    pub(crate) fn claim<T, const IN_TEAM: bool>(_element: *mut T, _operation: Operation) {}

    /// # Safety
    /// Every access to `element` is atomic meanwhile, and with `IN_TEAM` comes from one team.
    #[inline(always)]
    pub(crate) unsafe fn atomic<T: AtomicNumber, const IN_TEAM: bool>(
        element: *mut T,
        operation: Operation,
        value: T,
        ordering: Ordering,
    ) -> T {
        if !IN_TEAM && operation == Operation::Add && T::KIND != 'f' {
            return on_either_width!(element: T, |atomic| atomic.fetch_add(value.to_word() as _, ordering));
        }
        // SAFETY: the caller's promise covers this.
        unsafe {
            Self::atomic_update::<T, IN_TEAM>(element, ordering, |old| operation.apply(old, value))
        }
    }

    /// # Safety
    /// As for [`atomic`](Self::atomic).
    #[inline(always)]
    pub(crate) unsafe fn atomic_update<T: AtomicNumber, const IN_TEAM: bool>(
        element: *mut T,
        ordering: Ordering,
        change: impl Fn(T) -> T,
    ) -> T {
        if IN_TEAM {
            // SAFETY: the caller vouches for the element.
            return unsafe { element.replace(change(*element)) };
        }
        on_either_width!(element: T, |atomic| {
            atomic.update(ordering, Ordering::Relaxed, |old| change(T::from_word(old.into())).to_word() as _)
        })
    }
}
