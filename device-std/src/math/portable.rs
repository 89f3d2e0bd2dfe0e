//! The functions that a GPU uses: polynomials and fused multiply-adds, with no table and few
//! branches. They compile for the CPU too, so that their errors can be measured without a GPU.

#![allow(missing_docs, reason = "documented on `Real`")]

use core::f64::consts;

use super::primitives::{Float, Unit};

macro_rules! primitives {
    ($($name:ident($($argument:ident),*))*) => {$(
        #[inline(always)]
        pub fn $name<F: Float>(x: F $(, $argument: F)*) -> F { x.$name($($argument),*) }
    )*};
}
primitives! {
    abs() min(other) max(other) copysign(sign) sqrt() mul_add(factor, addend) floor() ceil() trunc()
    round_ties_even() powf(exponent) cbrt() erf() erfc() approx_recip() approx_rsqrt()
}

/// The sum of `coefficient(k) xᵏ`. Written out, so that each coefficient is an operand.
#[inline(always)]
fn horner<F: Float>(x: F, terms: usize, coefficient: impl Fn(usize) -> F) -> F {
    let mut sum = coefficient(terms - 1);
    macro_rules! each_power {
        ($($power:literal)*) => {$(
            if $power + 1 < terms {
                sum = sum.mul_add(x, coefficient($power));
            }
        )*};
    }
    each_power!(19 18 17 16 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 0);
    sum
}

#[inline(always)]
fn polynomial<F: Float>(x: F, coefficients: &[F]) -> F {
    horner(x, coefficients.len(), |power| coefficients[power])
}

/// The nearest integer to `x * factor`, as a float and as an integer.
#[inline(always)]
fn nearest<F: Float>(x: F, factor: F) -> (F, i32) {
    let no_fraction = F::of(1.5 * (1u64 << F::MANTISSA_BITS) as f64);
    let sum = x.mul_add(factor, no_fraction);
    (sum - no_fraction, sum.low().wrapping_sub(no_fraction.low()))
}

/// Where the exponent starts in [`Float::high`].
#[inline(always)]
fn exponent_shift<F: Float>() -> u32 {
    F::MANTISSA_BITS % 32
}

#[inline(always)]
fn two_to<F: Float>(exponent: i32) -> F {
    F::of(0.0).with_high(exponent.wrapping_add(F::MOST_EXPONENT) << exponent_shift::<F>())
}

#[inline(always)]
fn is_single<F: Float>() -> bool {
    size_of::<F>() == 4
}

/// `eʳ - 1` for a small `r`.
#[inline(always)]
fn small_exp_m1<F: Float>(r: F) -> F {
    (r * r).mul_add(polynomial(r, F::EXP), r)
}

/// `eˣ` as `(1 + p) 2ᵏ`.
#[inline(always)]
fn split_exp<F: Float>(x: F) -> (F, i32) {
    let (k, exponent) = nearest(x, F::LOG2_E[0]);
    (small_exp_m1(k.mul_add(-F::LN_2[1], k.mul_add(-F::LN_2[0], x))), exponent)
}

/// `(1 + p) 2ᵏ`, which is about two to the power `x`, however large that is.
#[inline(always)]
fn scale<F: Float>((p, k): (F, i32), x: F, unit: f64) -> F {
    let limit = |beyond: i32| F::of(f64::from(F::MOST_EXPONENT + beyond) * unit);
    if x.abs() < limit(-2) {
        return p.mul_add(two_to(k), two_to(k));
    }
    match x {
        _ if x > limit(2) => F::of(f64::INFINITY),
        _ if x < -limit(64) => F::of(0.0),
        _ => p.mul_add(two_to(k / 2), two_to(k / 2)) * two_to(k - k / 2),
    }
}

#[inline(always)]
pub fn exp<F: Float>(x: F) -> F {
    if !is_single::<F>() {
        return scale(split_exp(x), x, consts::LN_2);
    }
    let (k, exponent) = nearest(x.max(F::of(-87.0)).min(F::of(87.0)), F::LOG2_E[0]);
    let rest = x.mul_add(F::LOG2_E[1], x.mul_add(F::LOG2_E[0], -k));
    F::of(Unit::exp2(rest.wide() as f32).into()) * two_to(exponent)
}

#[inline(always)]
pub fn exp2<F: Float>(x: F) -> F {
    let (k, exponent) = nearest(x, F::of(1.0));
    scale((small_exp_m1((x - k) * F::LN_2[0]), exponent), x, 1.0)
}

#[inline(always)]
pub fn exp_m1<F: Float>(x: F) -> F {
    let (p, k) = split_exp(x);
    match k {
        _ if x.abs() > F::of(40.0) => scale((p, k), x, consts::LN_2) - F::of(1.0),
        0 => p.copysign(x),
        _ => p.mul_add(two_to(k), two_to::<F>(k) - F::of(1.0)),
    }
}

/// Calls `join` with `k` and `ln m`, where `x` is `m 2ᵏ` and `m` is near one.
#[inline(always)]
fn logarithm<F: Float>(x: F, join: impl Fn(F, F) -> F) -> F {
    let is_tiny = x < F::LEAST_NORMAL;
    let (normal, bias) = if is_tiny { (x * two_to(64), -64) } else { (x, 0) };
    let k =
        normal.high().wrapping_sub(F::of(consts::FRAC_1_SQRT_2).high()) >> exponent_shift::<F>();
    let f = normal.with_high(normal.high().wrapping_sub(k << exponent_shift::<F>())) - F::of(1.0);

    // `ln(1 + f) = 2 atanh(s)`, arranged so that the error of `s` touches only a correction.
    let divisor = f + F::of(2.0);
    let mut inverse = divisor.approx_recip();
    if !is_single::<F>() {
        let error = inverse.mul_add(-divisor, F::of(1.0));
        inverse = inverse.mul_add(error.mul_add(error, error), inverse);
    }
    let s = f * inverse;
    let result =
        join(F::whole(k + bias), s.mul_add((s * s).mul_add(polynomial(s * s, F::LN), -f), f));
    match x {
        _ if x > F::of(0.0) && x < F::of(f64::INFINITY) => result,
        _ if x == F::of(0.0) => F::of(f64::NEG_INFINITY),
        _ if x < F::of(0.0) => F::of(f64::NAN),
        _ => x,
    }
}

#[inline(always)]
pub fn ln<F: Float>(x: F) -> F {
    logarithm(x, |k, rest| k.mul_add(F::LN_2[0], k.mul_add(F::LN_2[1], rest)))
}

#[inline(always)]
pub fn log2<F: Float>(x: F) -> F {
    logarithm(x, |k, rest| rest.mul_add(F::LOG2_E[0], k))
}

#[inline(always)]
pub fn log10<F: Float>(x: F) -> F {
    logarithm(x, |k, rest| k.mul_add(F::of(consts::LOG10_2), rest * F::of(consts::LOG10_E)))
}

#[inline(always)]
pub fn log<F: Float>(x: F, base: F) -> F {
    ln(x) / ln(base)
}

#[inline(always)]
pub fn ln_1p<F: Float>(x: F) -> F {
    let sum = x + F::of(1.0);
    let lost = (x - (sum - F::of(1.0))) / sum;
    let is_ordinary = sum > F::of(0.0) && sum < F::of(f64::INFINITY);
    if is_ordinary { (ln(sum) + lost).copysign(x) } else { ln(sum) }
}

/// The sine of `x` plus so many quarter turns.
#[inline(always)]
fn turned_sin<F: Float>(x: F, quarters: i32) -> F {
    let (k, mut quadrant) = nearest(x, F::of(consts::FRAC_2_PI));
    let mut r = F::HALF_PI.into_iter().fold(x, |r, term| k.mul_add(-term, r));
    if x.abs() > F::LARGE_ANGLE {
        core::hint::cold_path();
        let rest;
        (rest, quadrant) = super::angles::reduce(x.wide());
        r = F::of(rest);
    }
    let (quadrant, square) = (quadrant.wrapping_add(quarters), r * r);
    let is_cosine = quadrant & 1 != 0;
    let tail = match is_single::<F>() {
        true if is_cosine => polynomial(square, F::COS),
        true => polynomial(square, F::SIN),
        false => horner(square, F::SIN.len(), |k| if is_cosine { F::COS[k] } else { F::SIN[k] }),
    };
    let head = if is_cosine { F::of(1.0) } else { r };
    let value = square.mul_add(head, F::of(0.0)).mul_add(tail, head);
    match quarters == 0 && x == F::of(0.0) {
        true => x,
        false => value.with_high(value.high() ^ (quadrant & 2) << 30),
    }
}

#[inline(always)]
pub fn sin<F: Float>(x: F) -> F {
    turned_sin(x, 0)
}

#[inline(always)]
pub fn cos<F: Float>(x: F) -> F {
    turned_sin(x, 1)
}

#[inline(always)]
pub fn sin_cos<F: Float>(x: F) -> (F, F) {
    (sin(x), cos(x))
}

#[inline(always)]
pub fn tan<F: Float>(x: F) -> F {
    sin(x) / cos(x)
}

#[inline(always)]
pub fn atan2<F: Float>(y: F, x: F) -> F {
    let is_steep = y.abs() > x.abs();
    let (small, large) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Two zeros, and two infinities, have an angle but no quotient.
    let t = if small == large { small.min(F::of(1.0)).ceil() } else { small / large };
    let mut angle = (t * t * t).mul_add(polynomial(t * t, F::ATAN), t);
    if is_steep {
        angle = F::HALF_PI[0] - (angle - F::HALF_PI[1]);
    }
    if x.high() < 0 {
        angle = F::of(consts::PI) - F::HALF_PI[1].mul_add(F::of(-2.0), angle);
    }
    angle.copysign(y)
}

#[inline(always)]
pub fn atan<F: Float>(x: F) -> F {
    atan2(x, F::of(1.0))
}

#[inline(always)]
pub fn asin<F: Float>(x: F) -> F {
    atan2(x, x.mul_add(-x, F::of(1.0)).sqrt())
}

#[inline(always)]
pub fn acos<F: Float>(x: F) -> F {
    atan2(x.mul_add(-x, F::of(1.0)).sqrt(), x)
}

/// `eˣ / 2` for a positive `x`, which overflows no sooner than it must.
#[inline(always)]
fn half_exp<F: Float>(x: F) -> F {
    let (p, k) = split_exp(x);
    scale((p, k.wrapping_sub(1)), x - F::LN_2[0], consts::LN_2)
}

#[inline(always)]
pub fn sinh<F: Float>(x: F) -> F {
    let e = exp_m1(x.abs());
    let small = F::of(0.5) * (e + e / (e + F::of(1.0)));
    if x.abs() < F::of(20.0) { small } else { half_exp(x.abs()) }.copysign(x)
}

#[inline(always)]
pub fn cosh<F: Float>(x: F) -> F {
    let half = half_exp(x.abs());
    half + F::of(0.25) / half
}

#[inline(always)]
pub fn tanh<F: Float>(x: F) -> F {
    let e = exp_m1(F::of(2.0) * x.abs());
    if x.abs() > F::of(20.0) { F::of(1.0) } else { e / (e + F::of(2.0)) }.copysign(x)
}

/// Past this, one is lost beside a square.
const LARGE: f64 = (1 << 28) as f64;

#[inline(always)]
pub fn asinh<F: Float>(x: F) -> F {
    let (a, one) = (x.abs(), F::of(1.0));
    match a > F::of(LARGE) {
        true => ln(a) + F::LN_2[0],
        false => ln_1p(a.mul_add(a / (one + a.mul_add(a, one).sqrt()), a)),
    }
    .copysign(x)
}

#[inline(always)]
pub fn acosh<F: Float>(x: F) -> F {
    let above = x - F::of(1.0);
    match x {
        _ if x > F::of(LARGE) => ln(x) + F::LN_2[0],
        _ if x < F::of(1.0) => F::of(f64::NAN),
        _ => ln_1p(above + above.mul_add(above, above + above).sqrt()),
    }
}

#[inline(always)]
pub fn atanh<F: Float>(x: F) -> F {
    let a = x.abs();
    (F::of(0.5) * ln_1p((a + a) / (F::of(1.0) - a))).copysign(x)
}

#[inline(always)]
pub fn hypot<F: Float>(x: F, y: F) -> F {
    let (larger, reach) = (x.abs().max(y.abs()), F::MOST_EXPONENT * 2 / 5);
    let shift = match larger {
        _ if larger == F::of(f64::INFINITY) => return larger,
        _ if larger > two_to(reach) => -2 * reach,
        _ if larger < two_to(-reach) => 2 * reach,
        _ => 0,
    };
    let (x, y) = (x * two_to(shift), y * two_to(shift));
    x.mul_add(x, y * y).sqrt() * two_to(-shift)
}

#[inline(always)]
pub fn powi<F: Float>(x: F, exponent: i32) -> F {
    let (mut power, mut square, mut left) = (F::of(1.0), x, exponent.unsigned_abs());
    while left > 0 {
        power = if left & 1 == 1 { power * square } else { power };
        (square, left) = (square * square, left / 2);
    }
    if exponent < 0 { F::of(1.0) / power } else { power }
}

#[inline(always)]
pub fn round<F: Float>(x: F) -> F {
    let whole = x.trunc();
    if (x - whole).abs() >= F::of(0.5) { whole + F::of(1.0).copysign(x) } else { whole }
}

#[inline(always)]
pub fn fract<F: Float>(x: F) -> F {
    x - x.trunc()
}

#[inline(always)]
pub fn rem_euclid<F: Float>(x: F, divisor: F) -> F {
    let rest = x % divisor;
    if rest < F::of(0.0) { rest + divisor.abs() } else { rest }
}

#[inline(always)]
pub fn div_euclid<F: Float>(x: F, divisor: F) -> F {
    let quotient = (x / divisor).trunc();
    if x % divisor < F::of(0.0) { quotient - F::of(1.0).copysign(divisor) } else { quotient }
}

#[inline(always)]
pub fn approx_exp<F: Float>(x: F) -> F {
    F::of(Unit::exp2((x * F::LOG2_E[0]).wide() as f32).into())
}

#[inline(always)]
pub fn approx_ln<F: Float>(x: F) -> F {
    F::of(Unit::log2(x.wide() as f32).into()) * F::LN_2[0]
}

#[inline(always)]
pub fn approx_sin<F: Float>(x: F) -> F {
    F::of(Unit::sin(x.wide() as f32).into())
}

#[inline(always)]
pub fn approx_cos<F: Float>(x: F) -> F {
    F::of(Unit::cos(x.wide() as f32).into())
}
