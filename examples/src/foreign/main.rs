//! Foreign steps: cuBLAS and a CUDA C++ kernel among Rust kernels, inside a loop on the GPU.

#![expect(unsafe_code, reason = "foreign steps cannot be checked")]

mod kernels;
mod libraries;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use warpweft::{Buffer, Device, Handle, Queue};

use libraries::Libraries;

const TOLERANCE: f64 = 1e-12;

/// Inverts the matrix with 4 on its diagonal and -1 beside it.
#[derive(Parser)]
struct Arguments {
    /// The number of rows.
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = clap::value_parser!(u16).range(1..))]
    size: u16,
}

fn main() -> ExitCode {
    warpweft_examples::report(run(Arguments::parse().size.into()))
}

fn run(n: usize) -> Result<()> {
    let gpu = Device::gpu()?;
    println!("device: {gpu}");
    let (queue, mut libraries) = (Queue::on(&gpu)?, Handle::new(Libraries::new(&gpu)?));
    let entry = |i: usize, j: usize| [4.0, -1.0].get(i.abs_diff(j)).copied().unwrap_or(0.0);
    let (a, mut x) = (Buffer::from_fn([n, n], |[i, j]| entry(i, j)), Buffer::zeroed([n, n]));
    // No eigenvalue is above 6.
    let (iterations, _) =
        queue.submit(kernels::invert(&mut libraries, &a, &mut x, 1.0 / 36.0, TOLERANCE))?.wait()?;

    let x = x.read()?;
    let product = |i: usize, j: usize| {
        (i.saturating_sub(1)..n.min(i + 2)).map(|k| entry(i, k) * x[k * n + j]).sum::<f64>()
    };
    let errors = (0..n * n).map(|at| (product(at / n, at % n) - f64::from(at / n == at % n)).abs());
    let error = errors.max_by(f64::total_cmp).unwrap_or_default();
    println!("iterations: {iterations}\nerror: {error:.3e}");
    ensure!(error <= TOLERANCE, "the product with the inverse is not the identity");
    Ok(())
}
