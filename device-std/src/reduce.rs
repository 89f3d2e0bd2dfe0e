//! The operators of `sum`, `min` and `max`.

use crate::Scalar;

/// A type that `sum`, `min` and `max` accept.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be reduced",
    note = "`sum`, `min` and `max` take floats, and integers of up to 64 bits"
)]
pub trait Number: Scalar {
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

macro_rules! integers {
    ($($integer:ty),*) => {$(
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
    ($($(#[$doc:meta])* $name:ident: $identity:expr, $combine:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<T>(pub T);

        impl<T: Number> Accumulator for $name<T> {
            const WORDS: usize = size_of::<T>().div_ceil(4);
            #[inline(always)]
            fn identity() -> Self { Self($identity) }
            #[inline(always)]
            fn combine(self, other: Self) -> Self { Self(self.0.$combine(other.0)) }
            #[inline(always)]
            fn map_words(self, first: usize, map: &mut impl FnMut(usize, u32) -> u32) -> Self {
                Self(map_number(self.0, first, map))
            }
        }
    )*};
}
operators! {
    /// The state of `sum`.
    Sum: T::zeroed(), plus;
    /// The state of `min`.
    Min: T::GREATEST, lesser;
    /// The state of `max`.
    Max: T::LEAST, greater;
}

#[inline(always)]
fn map_number<T: Number>(value: T, first: usize, map: &mut impl FnMut(usize, u32) -> u32) -> T {
    let mut slot = crate::abi::Slot::of(value);
    let low = map(first, slot.0[0] as u32);
    let high = if size_of::<T>() > 4 { map(first + 1, (slot.0[0] >> 32) as u32) } else { 0 };
    slot.0[0] = u64::from(high) << 32 | u64::from(low);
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
