//! The operators of `sum`, `min`, `max`, `reduce` and `scan`.

use crate::abi::Slot;
use crate::sealed::SealedNumber;
use crate::{Element, Scalar};

/// A type that `sum`, `min` and `max` accept: a float, or an integer of up to 64 bits. Any other
/// implements [`Reduce`] alone.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be reduced",
    note = "`sum`, `min` and `max` take floats, and integers of up to 64 bits; `reduce` takes a type that implements `Reduce`"
)]
pub trait Number: Reduce + SealedNumber {
    /// What `min` gives for an empty range.
    const GREATEST: Self;
    /// What `max` gives for an empty range.
    const LEAST: Self;
    /// The sum. Integers wrap, so that the order of additions cannot matter.
    fn plus(self, other: Self) -> Self;
    /// The lesser. NaN wins and `-0.0 < 0.0`, so that the order cannot matter.
    fn lesser(self, other: Self) -> Self;
    /// The greater, with the same rules.
    fn greater(self, other: Self) -> Self;
}

/// A value with an operator of its own, for `reduce` and `scan`. That of a number is addition.
///
/// The operator must be associative, and for `reduce` commutative too. A value has at most 32 bytes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no operator to reduce or scan with",
    note = "derive `bytemuck::Pod` for it, and implement `warpweft::Reduce`"
)]
pub trait Reduce: Element {
    /// The value that changes no other.
    const IDENTITY: Self;
    /// The operator. In a scan, `self` stands for the earlier items.
    fn combine(self, other: Self) -> Self;
}

macro_rules! sums {
    ($($number:ty),*) => {$(


        impl Reduce for $number {
            const IDENTITY: Self = 0 as $number;
            #[inline(always)]
            fn combine(self, other: Self) -> Self { self.plus(other) }
        }
    )*};
}
sums!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl SealedNumber for $integer {}

        impl Number for $integer {
            const GREATEST: Self = Self::MAX;
            const LEAST: Self = Self::MIN;
            #[inline(always)]
            fn plus(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline(always)]
            fn lesser(self, other: Self) -> Self { self.min(other) }
            #[inline(always)]
            fn greater(self, other: Self) -> Self { self.max(other) }
        }
    )*};
}
integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl SealedNumber for $float {
            #[inline(always)]
            fn canonical(self) -> Self { if self.is_nan() { Self::NAN } else { self } }
        }

        impl Number for $float {
            const GREATEST: Self = Self::INFINITY;
            const LEAST: Self = Self::NEG_INFINITY;
            #[inline(always)]
            fn plus(self, other: Self) -> Self { self + other }
            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                let wins = (self < other) | self.is_nan() | ((self == other) & self.is_sign_negative());
                if wins { self } else { other }
            }
            #[inline(always)]
            fn greater(self, other: Self) -> Self { -(-self).lesser(-other) }
        }
    )*};
}
floats!(f32, f64);

/// The running state of a stage's reductions: one, or a list written `(first, (second, ()))`.
pub trait Accumulator: Copy + Send {
    /// How many 32-bit words carry it between threads.
    const WORDS: usize;
    /// The state before any item.
    fn identity() -> Self;
    /// Joins two states. Commutative, so that every thread of a warp gets the same bits.
    fn combine(self, other: Self) -> Self;
    /// Rebuilds the state word by word, numbering the words from `first`.
    fn map_words(self, first: usize, map: &mut impl FnMut(usize, u32) -> u32) -> Self;
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident: $bound:ident, $identity:expr, $combine:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<T>(pub T);

        impl<T: $bound> Accumulator for $name<T> {
            const WORDS: usize = size_of::<T>().div_ceil(4);
            #[inline(always)]
            fn identity() -> Self { Self($identity) }
            #[inline(always)]
            fn combine(self, other: Self) -> Self { Self(self.0.$combine(other.0)) }
            #[inline(always)]
            fn map_words(self, first: usize, map: &mut impl FnMut(usize, u32) -> u32) -> Self {
                Self(map_words(self.0, first, map))
            }
        }
    )*};
}
operators! {
    /// The state of `sum`.
    Sum: Number, T::zeroed(), plus;
    /// The state of `min`.
    Min: Number, T::GREATEST, lesser;
    /// The state of `max`.
    Max: Number, T::LEAST, greater;
    /// The state of `reduce`.
    Combined: Reduce, T::IDENTITY, combine;
}

/// Rebuilds a value word by word. `map` gives that word of some `T`, the same one for each.
#[inline(always)]
pub(crate) fn map_words<T: Scalar>(
    value: T,
    first: usize,
    map: &mut impl FnMut(usize, u32) -> u32,
) -> T {
    let mut slot = Slot::of(value);
    // Written out, since a loop that LLVM left rolled would put the words in local memory.
    macro_rules! each_pair {
        ($($pair:literal)*) => {$(
            let mut half = |half: usize| match 8 * $pair + 4 * half < size_of::<T>() {
                true => u64::from(map(first + 2 * $pair + half, (slot.0[$pair] >> (32 * half)) as u32)),
                false => 0,
            };
            slot.0[$pair] = half(0) | half(1) << 32;
        )*};
    }
    each_pair!(0 1 2 3);
    // SAFETY: the words come from a `T`, in this thread or another.
    unsafe { slot.get() }
}

impl<First: Accumulator, Rest: Accumulator> Accumulator for (First, Rest) {
    const WORDS: usize = First::WORDS + Rest::WORDS;

    #[inline(always)]
    fn identity() -> Self {
        (First::identity(), Rest::identity())
    }

    #[inline(always)]
    fn combine(self, other: Self) -> Self {
        (self.0.combine(other.0), self.1.combine(other.1))
    }

    #[inline(always)]
    fn map_words(self, first: usize, map: &mut impl FnMut(usize, u32) -> u32) -> Self {
        (self.0.map_words(first, map), self.1.map_words(first + First::WORDS, map))
    }
}

impl Accumulator for () {
    const WORDS: usize = 0;

    #[inline(always)]
    fn identity() {}
    #[inline(always)]
    fn combine(self, (): ()) {}
    #[inline(always)]
    fn map_words(self, _: usize, _: &mut impl FnMut(usize, u32) -> u32) {}
}
