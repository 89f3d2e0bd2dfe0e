//! What [`portable`](super::portable) needs of a float: single instructions, and constants.

use core::ops::{Add, Div, Mul, Neg, Rem, Sub};

/// The polynomials are Chebyshev fits, lowest power first.
pub trait Float:
    Copy
    + PartialOrd
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + 'static
{
    const MANTISSA_BITS: u32;
    const MOST_EXPONENT: i32;
    const LEAST_NORMAL: Self;
    /// Constants as sums of terms, each far smaller than the one before.
    const LN_2: [Self; 2];
    const LOG2_E: [Self; 2];
    const HALF_PI: [Self; 3];
    /// Past this, three terms of π/2 do not reduce an angle well enough.
    const LARGE_ANGLE: Self;
    /// `(eʳ - 1 - r) / r²` for `|r| ≤ ln 2 / 2`.
    const EXP: &[Self];
    /// `(2 atanh(s) / s - 2) / s²`, in `s²`, for `|s| ≤ 0.172`.
    const LN: &[Self];
    /// `(sin(r) / r - 1) / r²` and `(cos(r) - 1) / r²`, in `r²`, for `|r| ≤ π / 4`.
    const SIN: &[Self];
    const COS: &[Self];
    /// `(atan(t) / t - 1) / t²`, in `t²`, for `|t| ≤ 1`.
    const ATAN: &[Self];

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    fn whole(integer: i32) -> Self;
    /// The 32 bits that hold the sign and the exponent.
    fn high(self) -> i32;
    fn with_high(self, high: i32) -> Self;
    fn low(self) -> i32;

    fn abs(self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    fn trunc(self) -> Self;
    fn round_ties_even(self) -> Self;
    fn approx_recip(self) -> Self;
    fn approx_rsqrt(self) -> Self;

    // From the `libm` crate: with too many special cases to gain from a GPU's instructions.

    fn powf(self, exponent: Self) -> Self;
    fn cbrt(self) -> Self;
    fn erf(self) -> Self;
    fn erfc(self) -> Self;
}

/// One instruction on a GPU, and an expression on the CPU.
macro_rules! instruction {
    ($visibility:vis $class:ident $name:ident($x:ident: $float:ty $(, $argument:ident)*) = $text:expr, $on_cpu:expr) => {
        #[inline(always)]
        $visibility fn $name($x: $float $(, $argument: $float)*) -> $float {
            #[cfg(not(target_arch = "nvptx64"))]
            return $on_cpu;
            #[cfg(target_arch = "nvptx64")]
            {
                let result;
                // SAFETY: reads and writes only its operands.
                unsafe {
                    core::arch::asm!($text, out($class) result, in($class) $x, $(in($class) $argument,)* options(pure, nomem, nostack))
                };
                result
            }
        }
    };
}

macro_rules! float {
    ($float:ident as $bits:ident in $class:ident, $truncate:ident, $rsqrt:literal; $($constants:item)*) => {
        impl Float for $float {
            const MANTISSA_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const MOST_EXPONENT: i32 = $float::MAX_EXP - 1;
            const LEAST_NORMAL: Self = $float::MIN_POSITIVE;
            $(#[allow(clippy::approx_constant, reason = "a term of a sum")] $constants)*

            #[inline(always)]
            fn of(value: f64) -> Self { value as $float }
            #[inline(always)]
            fn wide(self) -> f64 { self.into() }
            #[inline(always)]
            fn whole(integer: i32) -> Self { integer as $float }
            #[inline(always)]
            fn high(self) -> i32 { (self.to_bits() >> ($bits::BITS - 32)) as i32 }
            #[inline(always)]
            fn with_high(self, high: i32) -> Self {
                let shift = $bits::BITS - 32;
                Self::from_bits($bits::from(high as u32) << shift | self.to_bits() & ((1 << shift) - 1))
            }
            #[inline(always)]
            fn low(self) -> i32 { self.to_bits() as i32 }
            #[inline(always)]
            fn abs(self) -> Self { self.abs() }
            #[inline(always)]
            fn min(self, other: Self) -> Self { self.min(other) }
            #[inline(always)]
            fn max(self, other: Self) -> Self { self.max(other) }
            #[inline(always)]
            fn copysign(self, sign: Self) -> Self { self.copysign(sign) }

            float!(@intrinsic $float mul_add(factor, addend) sqrt() floor() ceil() round_ties_even());
            #[inline(always)]
            fn trunc(self) -> Self {
                #[cfg(target_arch = "nvptx64")]
                return crate::abi::notes::$truncate(self);
                #[cfg(not(target_arch = "nvptx64"))]
                self.trunc()
            }
            instruction!($class approx_recip(self: Self) = concat!("rcp.approx.ftz.", stringify!($float), " {}, {};"), 1.0 / self);
            instruction!($class approx_rsqrt(self: Self) = $rsqrt, 1.0 / self.sqrt());

            #[inline(always)]
            fn powf(self, exponent: Self) -> Self { libm::Libm::<Self>::pow(self, exponent) }
            #[inline(always)]
            fn cbrt(self) -> Self { libm::Libm::<Self>::cbrt(self) }
            #[inline(always)]
            fn erf(self) -> Self { libm::Libm::<Self>::erf(self) }
            #[inline(always)]
            fn erfc(self) -> Self { libm::Libm::<Self>::erfc(self) }
        }
    };
    (@intrinsic $float:ident $($name:ident($($argument:ident),*))*) => {$(
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> Self {
            #[cfg(target_arch = "nvptx64")]
            return core::$float::math::$name(self $(, $argument)*);
            #[cfg(not(target_arch = "nvptx64"))]
            self.$name($($argument),*)
        }
    )*};
}

float! {
    f32 as u32 in reg32, truncate_f32, "rsqrt.approx.ftz.f32 {}, {};";
    const LN_2: [Self; 2] = [0.6931472, -1.9046542e-9];
    const LOG2_E: [Self; 2] = [1.442695, 1.925963e-8];
    const HALF_PI: [Self; 3] = [1.5707964, -4.371139e-8, -1.7151245e-15];
    const LARGE_ANGLE: Self = 65536.0;
    const EXP: &[Self] = &[0.5, 1.6666667e-1, 4.1666456e-2, 8.3333105e-3, 1.3934541e-3, 1.989198e-4];
    const LN: &[Self] = &[6.6666687e-1, 3.998876e-1, 2.9580986e-1];
    const SIN: &[Self] = &[-1.6666667e-1, 8.333332e-3, -1.9840039e-4, 2.7243782e-6];
    const COS: &[Self] = &[-0.5, 4.166665e-2, -1.3887536e-3, 2.4457044e-5];
    const ATAN: &[Self] = &[
        -3.333333e-1, 1.999974e-1, -1.4278568e-1, 1.10337645e-1, -8.65688e-2, 6.250169e-2,
        -3.587154e-2, 1.3507771e-2, -2.3869972e-3,
    ];
}

float! {
    f64 as u64 in reg64, truncate_f64, "rsqrt.approx.f64 {}, {};";
    const LN_2: [Self; 2] = [0.6931471805599453, 2.3190468138462996e-17];
    const LOG2_E: [Self; 2] = [1.4426950408889634, 2.0355273740931033e-17];
    const HALF_PI: [Self; 3] = [1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33];
    const LARGE_ANGLE: Self = 1073741824.0;
    const EXP: &[Self] = &[
        0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333325544, 0.0013888888888883327,
        0.00019841269876864356, 2.4801587327007187e-5, 2.755725283351691e-6, 2.75572718102198e-7,
        2.5106274733573296e-8, 2.0915442297780116e-9,
    ];
    const LN: &[Self] = &[
        0.666666666666667, 0.3999999999989889, 0.28571428626253836, 0.22222211089379496,
        0.1818289243253687, 0.15331611722055008, 0.14617807153417325,
    ];
    const SIN: &[Self] = &[
        -0.16666666666666666, 0.008333333333333331, -0.00019841269841264567, 2.7557319218954762e-6,
        -2.505210610025599e-8, 1.6058510875319195e-10, -7.585486485235938e-13,
    ];
    const COS: &[Self] = &[
        -0.5, 0.04166666666666663, -0.0013888888888879927, 2.4801587293040553e-5,
        -2.755731534181856e-7, 2.0875851505773207e-9, -1.1365942454032322e-11,
    ];
    const ATAN: &[Self] = &[
        -0.3333333333333333, 0.19999999999999554, -0.14285714285648404, 0.11111111107234799,
        -0.09090908969557403, 0.07692305354678655, -0.06666636435777692, 0.05882074956371294,
        -0.05261265735709454, 0.04752086773576656, -0.04308119655330471, 0.03872640214042632,
        -0.033750132001619734, 0.027567942297344678, -0.020238706986393514, 0.012756172907694298,
        -0.006575683344151699, 0.002622977891906089, -0.0007518472526973822, 0.0001368724853148122,
        -1.1832505417555692e-5,
    ];
}

/// The GPU's own approximations, which exist for `f32` alone.
pub struct Unit;

impl Unit {
    instruction!(pub reg32 exp2(x: f32) = "ex2.approx.ftz.f32 {}, {};", x.exp2());
    instruction!(pub reg32 log2(x: f32) = "lg2.approx.ftz.f32 {}, {};", x.log2());
    instruction!(pub reg32 sin(x: f32) = "sin.approx.ftz.f32 {}, {};", x.sin());
    instruction!(pub reg32 cos(x: f32) = "cos.approx.ftz.f32 {}, {};", x.cos());
}
