//! Elements that many work-items change at once.

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering;

use crate::{Context, Number};

/// An element that items change in ways whose order cannot matter, from `atomic(buffer)`.
///
/// No method returns anything, so an item cannot wait on it. The items that share an element must
/// use one operation on it, so that a step gives the same result every time. With `IN_TEAM` it is in
/// a team's own memory.
#[repr(transparent)]
pub struct Atomic<T, const IN_TEAM: bool = false>(UnsafeCell<T>);

/// An element whose operations show the order in which items ran, from `order_dependent(buffer)`.
///
/// Items are not sure to run together, so a loop that waits for another item's change may never
/// end. That is what `concurrent` is for.
#[repr(transparent)]
pub struct OrderDependent<T, const IN_TEAM: bool = false>(UnsafeCell<T>);

// SAFETY: every access is atomic. One in a team's memory is not, on the CPU.
unsafe impl<T: Send> Sync for Atomic<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for OrderDependent<T> {}

/// What an atomic instruction does to an element.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Swap,
}

/// A type that an atomic can hold: an integer or a float of 32 or 64 bits.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be changed atomically",
    note = "an atomic holds an integer or a float of 32 or 64 bits"
)]
pub trait AtomicNumber: Number + private::Bits {}

/// The integers among them, whose sums do not depend on order.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer of 32 or 64 bits",
    note = "a sum of floats depends on its order: ask for that with `order_dependent(buffer)`"
)]
pub trait AtomicInteger: AtomicNumber {}

pub(crate) mod private {
    pub trait Bits: Copy {
        /// `u`, `s` or `f`, as in PTX.
        const KIND: char;
        fn to_word(self) -> u64;
        fn from_word(word: u64) -> Self;
    }
}

macro_rules! atomic_numbers {
    ($($number:ty as $bits:ty: $kind:literal $($integer:ident)?;)*) => {$(
        impl private::Bits for $number {
            const KIND: char = $kind;
            #[inline(always)]
            fn to_word(self) -> u64 { bytemuck::cast::<_, $bits>(self).into() }
            #[inline(always)]
            fn from_word(word: u64) -> Self { bytemuck::cast(word as $bits) }
        }
        impl AtomicNumber for $number {}
        $(impl $integer for $number {})?
    )*};
}
atomic_numbers! {
    u32 as u32: 'u' AtomicInteger;
    i32 as u32: 's' AtomicInteger;
    u64 as u64: 'u' AtomicInteger;
    i64 as u64: 's' AtomicInteger;
    usize as u64: 'u' AtomicInteger;
    f32 as u32: 'f';
    f64 as u64: 'f';
}

impl Operation {
    #[inline(always)]
    pub(crate) fn apply<T: AtomicNumber>(self, old: T, value: T) -> T {
        match self {
            Self::Add => old.plus(value),
            Self::Min => old.lesser(value),
            Self::Max => old.greater(value),
            Self::And => T::from_word(old.to_word() & value.to_word()),
            Self::Or => T::from_word(old.to_word() | value.to_word()),
            Self::Xor => T::from_word(old.to_word() ^ value.to_word()),
            Self::Swap => value,
        }
    }
}

macro_rules! operations {
    ($($bound:ident, $fetching_bound:ident: $(#[$doc:meta])* $name:ident $fetching:ident $operation:ident;)*) => {$(
        impl<T, const IN_TEAM: bool> Atomic<T, IN_TEAM> {
            $(#[$doc])*
            #[inline(always)]
            #[track_caller]
            pub fn $name(&self, value: T) where T: $bound {
                Context::claim::<T, IN_TEAM>(self.0.get(), Operation::$operation);
                // SAFETY: every access to the element is atomic meanwhile.
                unsafe { Context::atomic::<T, IN_TEAM>(self.0.get(), Operation::$operation, value, Ordering::Relaxed) };
            }
        }

        impl<T, const IN_TEAM: bool> OrderDependent<T, IN_TEAM> {
            $(#[$doc])*
            /// Returns the old value.
            #[inline(always)]
            pub fn $fetching(&self, value: T, ordering: Ordering) -> T where T: $fetching_bound {
                // SAFETY: every access to the element is atomic meanwhile.
                unsafe { Context::atomic::<T, IN_TEAM>(self.0.get(), Operation::$operation, value, ordering) }
            }
        }
    )*};
}
operations! {
    AtomicInteger, AtomicNumber:
    /// Adds `value`. Integers wrap.
    add fetch_add Add;
    AtomicNumber, AtomicNumber:
    /// Keeps the lesser, as `min` does.
    min fetch_min Min;
    AtomicNumber, AtomicNumber:
    /// Keeps the greater, as `max` does.
    max fetch_max Max;
    AtomicInteger, AtomicInteger:
    /// Clears the bits that `value` lacks.
    and fetch_and And;
    AtomicInteger, AtomicInteger:
    /// Sets the bits of `value`.
    or fetch_or Or;
    AtomicInteger, AtomicInteger:
    /// Flips the bits of `value`.
    xor fetch_xor Xor;
}

impl<T: AtomicNumber, const IN_TEAM: bool> OrderDependent<T, IN_TEAM> {
    /// Stores `value`, and returns the old one.
    #[inline(always)]
    pub fn swap(&self, value: T, ordering: Ordering) -> T {
        // SAFETY: every access to the element is atomic meanwhile.
        unsafe { Context::atomic::<T, IN_TEAM>(self.0.get(), Operation::Swap, value, ordering) }
    }

    /// Replaces the value with what `change` makes of it, and returns the old one. `change` is
    /// called again if another item gets in between.
    #[inline(always)]
    pub fn fetch_update(&self, ordering: Ordering, change: impl Fn(T) -> T) -> T {
        // SAFETY: every access to the element is atomic meanwhile.
        unsafe { Context::atomic_update::<T, IN_TEAM>(self.0.get(), ordering, change) }
    }
}
