//! BabelStream: the bandwidth of a device's memory, in both precisions.

use std::any::type_name;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use warpweft::{Buffer, Command, Real};
use warpweft_applications::kernels::babelstream::{SCALAR, START, add, copy, dot, mul, triad};
use warpweft_examples::execution::{Execution, Runner};

/// Each kernel's name, and how many arrays it reads or writes.
const TRAFFIC: [(&str, usize); 5] = [("copy", 2), ("mul", 2), ("add", 3), ("triad", 3), ("dot", 2)];
/// The most relative error, in machine epsilons.
const ARRAY_TOLERANCE: f64 = 100.0;
const DOT_TOLERANCE: f64 = 1e7;

/// Times copy, mul, add, triad and dot in f32 and in f64, and validates their results.
#[derive(Parser)]
struct Arguments {
    /// The elements in each of the three arrays.
    #[arg(long, value_name = "N", default_value_t = 1 << 25)]
    size: u32,
    /// How many times to run each kernel. The fastest counts.
    #[arg(long, value_name = "N", default_value_t = 100)]
    repeats: u32,
    #[command(flatten)]
    execution: Execution,
}

type Unary<T> = for<'a> fn(&'a Buffer<T>, &'a mut Buffer<T>) -> Command<'a>;
type Binary<T> = for<'a> fn(&'a Buffer<T>, &'a Buffer<T>, &'a mut Buffer<T>) -> Command<'a>;

/// The groups' instances for one type.
struct Precision<T> {
    copy: Unary<T>,
    mul: Unary<T>,
    add: Binary<T>,
    triad: Binary<T>,
    dot: for<'a> fn(&'a Buffer<T>, &'a Buffer<T>) -> Command<'a, T>,
    epsilon: T,
}

fn main() -> ExitCode {
    warpweft_examples::report(run(Arguments::parse()))
}

fn run(Arguments { size, repeats, execution }: Arguments) -> Result<()> {
    ensure!(size > 0, "--size must be at least 1");
    ensure!(repeats > 0, "--repeats must be at least 1");
    let (runner, size) = (execution.start()?, size as usize);
    Precision { copy, mul, add, triad, dot, epsilon: f32::EPSILON }.run(&runner, size, repeats)?;
    Precision { copy, mul, add, triad, dot, epsilon: f64::EPSILON }.run(&runner, size, repeats)?;
    println!("verified: true");
    Ok(())
}

impl<T: Real> Precision<T> {
    fn run(&self, runner: &Runner, size: usize, repeats: u32) -> Result<()> {
        let Self { copy, mul, add, triad, dot, .. } = self;
        let [mut a, mut b, mut c] = START.map(|start| Buffer::from(vec![T::from_f64(start); size]));
        runner.explain(copy(&a, &mut c))?;
        runner.explain(mul(&c, &mut b))?;
        runner.explain(add(&a, &b, &mut c))?;
        runner.explain(triad(&b, &c, &mut a))?;
        runner.explain(dot(&a, &b))?;

        let (mut fastest, mut product) = ([Duration::MAX; 5], T::from_f64(0.0));
        for _ in 0..repeats {
            time(runner, copy(&a, &mut c), &mut fastest[0])?;
            time(runner, mul(&c, &mut b), &mut fastest[1])?;
            time(runner, add(&a, &b, &mut c), &mut fastest[2])?;
            time(runner, triad(&b, &c, &mut a), &mut fastest[3])?;
            product = time(runner, dot(&a, &b), &mut fastest[4])?;
        }
        for ((name, arrays), time) in TRAFFIC.into_iter().zip(fastest) {
            let gigabytes = (arrays * size * size_of::<T>()) as f64 / 1e9;
            println!("{} {name}: {:.1} GB/s", type_name::<T>(), gigabytes / time.as_secs_f64());
        }

        let [final_a, final_b, final_c] = expected::<T>(repeats);
        self.validate("a", a.read()?, final_a, ARRAY_TOLERANCE)?;
        self.validate("b", b.read()?, final_b, ARRAY_TOLERANCE)?;
        self.validate("c", c.read()?, final_c, ARRAY_TOLERANCE)?;
        let final_product = final_a * final_b * T::from_f64(size as f64);
        self.validate("the dot product", &[product], final_product, DOT_TOLERANCE)
    }

    fn validate(&self, name: &str, values: &[T], expected: T, epsilons: f64) -> Result<()> {
        let margin = T::from_f64(epsilons) * self.epsilon * expected.abs();
        for &value in values {
            ensure!(
                (value - expected).abs() <= margin,
                "in {}, {name} holds {value:?} instead of {expected:?}",
                type_name::<T>()
            );
        }
        Ok(())
    }
}

fn time<R>(runner: &Runner, command: Command<R>, fastest: &mut Duration) -> Result<R> {
    let started = Instant::now();
    let result = runner.run(command)?;
    *fastest = started.elapsed().min(*fastest);
    Ok(result)
}

/// What every element of `a`, `b` and `c` holds in the end.
fn expected<T: Real>(repeats: u32) -> [T; 3] {
    let scalar = T::from_f64(SCALAR);
    (0..repeats).fold(START.map(T::from_f64), |[a, _, _], _| {
        let b = scalar * a;
        let c = a + b;
        [b + scalar * c, b, c]
    })
}
