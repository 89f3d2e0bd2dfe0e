//! The usual functions as methods of `f32` and `f64`, on both devices.
//!
//! The CPU uses `std`'s. A GPU has no `std`, and uses [`portable`], whose error bounds are on
//! [`Real`]'s methods, in units of the last place (ulp).

mod angles;
pub mod portable;
mod primitives;

use core::fmt::{Debug, Display};
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use crate::AtomicNumber;

macro_rules! real {
    (
        exact { $($exact:ident($($exact_argument:ident),*);)* }
        bounded { $($bound:literal $name:ident($($argument:ident),*);)* }
        extra { $($(#[$doc:meta])* $extra:ident;)* }
    ) => {
        /// `f32` or `f64`. With this in scope, a kernel calls `x.sqrt()` or `x.exp()` as any Rust does.
        pub trait Real:
            AtomicNumber + Debug + Display + PartialOrd + Neg<Output = Self>
            + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
            + AddAssign + SubAssign + MulAssign + DivAssign
        {
            /// The nearest value to `value`.
            fn from_f64(value: f64) -> Self;
            /// The same value.
            fn to_f64(self) -> f64;
            /// The sine and the cosine, each within 3 ulp.
            fn sin_cos(self) -> (Self, Self);
            /// An integer power, by repeated squaring.
            fn powi(self, exponent: i32) -> Self;
            $(
                #[doc = concat!("As [`f64::", stringify!($exact), "`], to the bit.")]
                fn $exact(self $(, $exact_argument: Self)*) -> Self;
            )*
            $(
                #[doc = concat!("As [`f64::", stringify!($name), "`], within ", $bound, " ulp.")]
                fn $name(self $(, $argument: Self)*) -> Self;
            )*
            $($(#[$doc])* fn $extra(self) -> Self;)*
        }
        real!(@for f32 [$($exact($($exact_argument),*))* $($name($($argument),*))*] [$($extra)*]);
        real!(@for f64 [$($exact($($exact_argument),*))* $($name($($argument),*))*] [$($extra)*]);
    };
    (@for $float:ident [$($name:ident($($argument:ident),*))*] [$($extra:ident)*]) => {
        impl Real for $float {
            #[inline(always)]
            fn from_f64(value: f64) -> Self { value as $float }
            #[inline(always)]
            fn to_f64(self) -> f64 { self.into() }
            real!(@either sin_cos() -> (Self, Self));
            real!(@either powi(exponent: i32) -> Self);
            $(real!(@either $name($($argument: Self),*) -> Self);)*
            $(#[inline(always)] fn $extra(self) -> Self { portable::$extra(self) })*
        }
    };
    (@either $name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {
        #[inline(always)]
        fn $name(self $(, $argument: $type)*) -> $result {
            #[cfg(target_arch = "nvptx64")]
            return portable::$name(self $(, $argument)*);
            #[cfg(not(target_arch = "nvptx64"))]
            self.$name($($argument),*)
        }
    };
}

real! {
    exact {
        abs(); min(other); max(other); copysign(sign); sqrt(); mul_add(factor, addend);
        floor(); ceil(); trunc(); round(); round_ties_even(); fract();
        rem_euclid(divisor); div_euclid(divisor);
    }
    bounded {
        3 exp(); 3 exp2(); 3 exp_m1(); 2 ln(); 3 log2(); 3 log10(); 3 ln_1p(); 6 log(base);
        2 powf(exponent); 2 cbrt(); 2 hypot(other);
        3 sin(); 3 cos(); 5 tan(); 4 asin(); 4 acos(); 3 atan(); 3 atan2(other);
        4 sinh(); 4 cosh(); 4 tanh(); 4 asinh(); 4 acosh(); 4 atanh();
    }
    extra {
        /// The error function, within 2 ulp.
        erf;
        /// One less the error function, within 4 ulp.
        erfc;
        /// `1 / sqrt(self)`, to a relative error of 2⁻²¹ for a normal number.
        approx_rsqrt;
        /// `1 / self`, to a relative error of 2⁻¹⁹ where both are normal numbers.
        approx_recip;
        /// `exp`, to a relative error of 2⁻¹⁶ from -80 to 80.
        approx_exp;
        /// `ln`, to an absolute error of 2⁻²¹ or a relative one of 2⁻²¹, in the range of `f32`.
        approx_ln;
        /// `sin`, to an absolute error of 2⁻²⁰ from -π to π.
        approx_sin;
        /// `cos`, to an absolute error of 2⁻²⁰ from -π to π.
        approx_cos;
    }
}
