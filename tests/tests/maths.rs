//! The error of each function against the host's in `f64`, and the 16-bit floats.
//!
//! The CPU runs the GPU's algorithms here, so that they are measured without a GPU too.

use warpweft::{Buffer, Instantiated, Queue, Real, Result, bf16, f16};
use warpweft_tests::{on_all_devices, on_both_devices};

use kernels::{Bound, FUNCTIONS, Function, Width};

mod kernels {
    use core::f64::consts::PI;

    use warpweft::math::portable;
    use warpweft::prelude::*;

    #[derive(Clone, Copy)]
    pub enum Bound {
        /// For any arguments.
        Ulp(u32),
        /// For arguments in the range: a power of two, times the result or this size if larger.
        Approximate(i32, f64),
    }

    pub struct Function {
        pub name: &'static str,
        pub bound: Bound,
        /// Where the function is of most interest.
        pub range: [f64; 2],
        pub reference: fn(f64, f64) -> f64,
    }

    pub trait Width: Real {
        const MANTISSA_BITS: i32;
        const LEAST_EXPONENT: i32;

        fn call(function: u32, x: Self, y: Self) -> Self;
    }

    macro_rules! functions {
        (|$x:ident, $y:ident| $($name:ident($($argument:ident),*) $bound:expr, $range:expr, $reference:expr;)*) => {
            #[allow(unused_variables, reason = "most have one argument")]
            pub const FUNCTIONS: &[Function] = &[$(Function {
                name: stringify!($name),
                bound: { use Bound::*; $bound },
                range: $range,
                reference: |$x, $y| $reference,
            }),*];
            functions!(@for f32, $x, $y, $($name($($argument),*))*);
            functions!(@for f64, $x, $y, $($name($($argument),*))*);
        };
        (@for $float:ident, $x:ident, $y:ident, $($name:ident($($argument:ident),*))*) => {
            impl Width for $float {
                const MANTISSA_BITS: i32 = $float::MANTISSA_DIGITS as i32 - 1;
                const LEAST_EXPONENT: i32 = $float::MIN_EXP - 1;

                fn call(function: u32, $x: Self, $y: Self) -> Self {
                    let mut numbers = 0..;
                    $(if numbers.next() == Some(function) {
                        return match cfg!(target_arch = "nvptx64") {
                            true => Real::$name($x $(, $argument)*),
                            false => portable::$name($x $(, $argument)*),
                        };
                    })*
                    unreachable!()
                }
            }
        };
    }

    // `libm`'s `asinh`, `acosh` and `atanh` are closer than `std`'s.
    functions! { |x, y|
        abs() Ulp(0), [-9.0, 9.0], x.abs();
        copysign(y) Ulp(0), [-9.0, 9.0], x.copysign(y);
        min(y) Ulp(0), [-9.0, 9.0], x.min(y);
        max(y) Ulp(0), [-9.0, 9.0], x.max(y);
        sqrt() Ulp(0), [0.0, 9.0], x.sqrt();
        mul_add(y, y) Ulp(0), [-9.0, 9.0], x.mul_add(y, y);
        floor() Ulp(0), [-9.0, 9.0], x.floor();
        ceil() Ulp(0), [-9.0, 9.0], x.ceil();
        trunc() Ulp(0), [-9.0, 9.0], x.trunc();
        round() Ulp(0), [-9.0, 9.0], x.round();
        round_ties_even() Ulp(0), [-9.0, 9.0], x.round_ties_even();
        fract() Ulp(0), [-9.0, 9.0], x.fract();
        exp() Ulp(3), [-750.0, 750.0], x.exp();
        exp2() Ulp(3), [-1100.0, 1100.0], x.exp2();
        exp_m1() Ulp(3), [-50.0, 50.0], x.exp_m1();
        ln() Ulp(2), [0.0, 3.0], x.ln();
        log2() Ulp(3), [0.0, 3.0], x.log2();
        log10() Ulp(3), [0.0, 3.0], x.log10();
        ln_1p() Ulp(3), [-1.0, 2.0], x.ln_1p();
        log(y) Ulp(6), [0.0, 9.0], x.log(y);
        powf(y) Ulp(2), [-3.0, 30.0], x.powf(y);
        cbrt() Ulp(2), [-9.0, 9.0], x.cbrt();
        hypot(y) Ulp(2), [-9.0, 9.0], x.hypot(y);
        sin() Ulp(3), [-2e5, 2e5], x.sin();
        cos() Ulp(3), [-2e5, 2e5], x.cos();
        tan() Ulp(5), [-2e5, 2e5], x.tan();
        asin() Ulp(4), [-1.0, 1.0], x.asin();
        acos() Ulp(4), [-1.0, 1.0], x.acos();
        atan() Ulp(3), [-9.0, 9.0], x.atan();
        atan2(y) Ulp(3), [-9.0, 9.0], x.atan2(y);
        sinh() Ulp(4), [-720.0, 720.0], x.sinh();
        cosh() Ulp(4), [-720.0, 720.0], x.cosh();
        tanh() Ulp(4), [-20.0, 20.0], x.tanh();
        asinh() Ulp(4), [-9.0, 9.0], libm::asinh(x);
        acosh() Ulp(4), [1.0, 9.0], if x < 1.0 { f64::NAN } else { libm::acosh(x) };
        atanh() Ulp(4), [-1.0, 1.0], libm::atanh(x);
        erf() Ulp(2), [-6.0, 6.0], libm::erf(x);
        erfc() Ulp(4), [-6.0, 28.0], libm::erfc(x);
        approx_rsqrt() Approximate(-21, 0.0), [1e-30, 1e30], 1.0 / x.sqrt();
        approx_recip() Approximate(-19, 0.0), [1e-30, 1e30], 1.0 / x;
        approx_exp() Approximate(-16, 0.0), [-80.0, 80.0], x.exp();
        approx_ln() Approximate(-21, 1.0), [1e-30, 1e30], x.ln();
        approx_sin() Approximate(-20, 1.0), [-PI, PI], x.sin();
        approx_cos() Approximate(-20, 1.0), [-PI, PI], x.cos();
    }

    macro_rules! others {
        ($($name:ident $float:ident)*) => {$(
            pub fn $name(x: $float, y: $float) -> $float {
                let tests = [
                    x.is_nan(), x.is_infinite(), x.is_finite(), x.is_subnormal(), x.is_normal(),
                    x.is_sign_positive(), x.is_sign_negative(), x.total_cmp(&y).is_lt(),
                    x.classify() == core::num::FpCategory::Zero,
                ];
                let values = [
                    x.rem_euclid(y), x.div_euclid(y), x.rem_euclid(-y), x.div_euclid(-y), x.signum(),
                    x.recip(), x.to_degrees(), x.to_radians(), x.clamp(-1.0, 2.0), x.midpoint(y),
                    x.next_up(), x.next_down(), $float::from_bits(x.to_bits()),
                    $float::from_be_bytes(x.to_be_bytes()), $float::from_le_bytes(x.to_le_bytes()),
                    $float::from_ne_bytes(x.to_ne_bytes()),
                ];
                let hash = values.iter().fold(0, |hash, value| value.to_bits().wrapping_add(hash).rotate_left(5));
                tests.iter().fold((hash % 8191) as $float, |all, test| 2.0 * all + $float::from(*test))
            }
        )*};
    }
    others!(narrow f32 wide f64);

    command_group! {
        #[without(vectors, residence)]
        pub fn evaluate<T: Width>(function: u32, arguments: &[[T; 2]], results: &mut [T]) {
            parallel_for(results.len(), |i| results[i] = T::call(function, arguments[i][0], arguments[i][1]));
        }

        pub fn powers(x: f64, results: &mut [[f64; 3]]) {
            parallel_for(results.len(), |i| {
                let (sin, cos) = (x * i as f64).sin_cos();
                results[i] = [x.powi(i as i32 - 2), sin, cos];
            });
        }

        /// The stable methods that `functions!` and `powers` leave out.
        pub fn others(x: &[f32], y: &[f64], out: &mut [[f64; 2]]) {
            parallel_for(out.len(), |i| out[i] = [f64::from(narrow(x[i], x[0])), wide(y[i], y[0])]);
        }

        pub fn scale<H: Half>(x: &mut [H], factor: f32) {
            parallel_for(x.len(), |i| x[i] = H::narrow(x[i].widen() * factor));
        }
    }

    instantiate!(evaluate<f32>, evaluate<f64>, scale<f16>, scale<bf16>);
}

on_both_devices!(
    each_function_keeps_its_bound,
    integer_powers_and_both_of_an_angle,
    halves_round_as_on_the_host,
);
on_all_devices!(each_other_stable_method_gives_the_hosts_bits);

fn each_other_stable_method_gives_the_hosts_bits(queue: &Queue) -> Result<()> {
    let y = [0.7, -0.7, 0.0, -0.0, 5.3, -5.3, -1.4, -1e-20, 3e30, 1e-42];
    let (x, mut out) = (y.map(|value| value as f32), Buffer::zeroed(y.len()));
    queue.submit(kernels::others(&x[..].into(), &y[..].into(), &mut out))?;
    for (i, got) in out.read()?.iter().enumerate() {
        assert_eq!(
            *got,
            [kernels::narrow(x[i], x[0]).into(), kernels::wide(y[i], y[0])],
            "{}",
            y[i]
        );
    }
    Ok(())
}

const SAMPLES: usize = 1 << 16;

/// Special values, any bits at all, and values from the range and from smaller ones.
fn arguments<T: Real>(Function { range: [start, end], bound, .. }: &Function) -> Vec<[T; 2]> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut any = |sample: usize| match sample % 4 {
        0 => bytemuck::pod_read_unaligned(&random.u64(..).to_le_bytes()[..size_of::<T>()]),
        1 => T::from_f64((start + (end - start) * random.f64()) * (-16.0 * random.f64()).exp2()),
        _ => T::from_f64(start + (end - start) * random.f64()),
    };
    let special =
        [0.0, 0.5, 1.0, 2.5, 1e-310, 1e-42, f32::MAX.into(), f64::MAX, f64::INFINITY, f64::NAN];
    let special = special.into_iter().flat_map(|size| [size, -size]).map(T::from_f64);
    let pairs = special.clone().flat_map(|x| special.clone().map(move |y| [x, y]));
    let is_promised =
        |[x, _]: &[T; 2]| matches!(bound, Bound::Ulp(_)) || (*start..=*end).contains(&x.to_f64());
    pairs.chain((0..SAMPLES).map(|sample| [any(sample), any(sample)])).filter(is_promised).collect()
}

/// The error, and what it may be, in the bound's own unit.
fn error<T: Width>(got: T, exact: f64, bound: Bound) -> (f64, f64) {
    let (got, nearest) = (got.to_f64(), T::from_f64(exact).to_f64());
    let distance = match (got - exact).abs() {
        _ if got == nearest || (got.is_nan() && nearest.is_nan()) => 0.0,
        distance if distance.is_nan() => f64::INFINITY,
        distance => distance,
    };
    let (unit, most) = match bound {
        Bound::Ulp(most) => (
            libm::ldexp(1.0, libm::ilogb(exact).clamp(T::LEAST_EXPONENT, 1023) - T::MANTISSA_BITS),
            most.into(),
        ),
        Bound::Approximate(power, least) => (libm::ldexp(exact.abs().max(least), power), 1.0),
    };
    (if distance == 0.0 { 0.0 } else { distance / unit }, most)
}

/// Says which functions are past their bounds.
fn measure<T: Width, Site>(queue: &Queue) -> Result<Vec<String>>
where
    kernels::evaluate<T>: Instantiated<Site>,
{
    let mut failures = Vec::new();
    for (number, function) in FUNCTIONS.iter().enumerate() {
        let arguments = Buffer::from(arguments::<T>(function));
        let mut results = Buffer::zeroed(arguments.len());
        queue.submit(kernels::evaluate(number as u32, &arguments, &mut results))?;
        let errors = arguments.read()?.iter().zip(results.read()?).map(|(&[x, y], got)| {
            (error(*got, (function.reference)(x.to_f64(), y.to_f64()), function.bound), [x, y])
        });
        let ((worst, most), at) =
            errors.max_by(|one, other| one.0.0.total_cmp(&other.0.0)).unwrap();
        let report = format!(
            "{}::{}: {worst:.2} of {most}, at {at:?}",
            std::any::type_name::<T>(),
            function.name
        );
        println!("{report}");
        failures.extend((worst > most).then_some(report));
    }
    Ok(failures)
}

fn each_function_keeps_its_bound(queue: &Queue) -> Result<()> {
    let failures = [measure::<f32, _>(queue)?, measure::<f64, _>(queue)?].concat();
    assert!(failures.is_empty(), "{failures:#?}");
    Ok(())
}

fn integer_powers_and_both_of_an_angle(queue: &Queue) -> Result<()> {
    let mut results = Buffer::zeroed(9);
    queue.submit(kernels::powers(-2.0, &mut results))?;
    for (i, [power, sin, cos]) in results.read()?.iter().enumerate() {
        let angle = -2.0 * i as f64;
        assert_eq!(*power, f64::from((-2i32).pow(i as u32)) / 4.0);
        assert!((sin - angle.sin()).hypot(cos - angle.cos()) < 1e-15);
    }
    Ok(())
}

fn halves_round_as_on_the_host(queue: &Queue) -> Result<()> {
    macro_rules! each_value {
        ($half:ident) => {
            let values = || (0..=u16::MAX).map($half::from_bits).filter(|value| !value.is_nan());
            let mut x: Buffer<_> = values().collect();
            queue.submit(kernels::scale(&mut x, 1.7))?;
            assert!(
                values()
                    .map(|value| $half::from_f32(value.to_f32() * 1.7))
                    .eq(x.read()?.iter().copied())
            );
        };
    }
    each_value!(f16);
    each_value!(bf16);
    Ok(())
}
