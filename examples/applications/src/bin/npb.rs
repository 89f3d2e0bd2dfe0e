//! CG, MG and EP of the NAS Parallel Benchmarks, each as one submission.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use warpweft_applications::npb::{Class, cg, ep, mg};
use warpweft_examples::execution::{Execution, Runner};

/// Runs one of the NAS Parallel Benchmarks, and compares its result with the published one.
#[derive(Parser)]
struct Arguments {
    benchmark: Benchmark,
    /// The size of the problem.
    #[arg(long, ignore_case = true, default_value_t = Class::S)]
    class: Class,
    #[command(flatten)]
    execution: Execution,
}

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    /// An eigenvalue of a sparse matrix, by conjugate gradients.
    Cg,
    /// Poisson's equation on a periodic cube, by multigrid.
    Mg,
    /// Gaussian random numbers, embarrassingly parallel.
    Ep,
}

fn main() -> ExitCode {
    warpweft_examples::report(run(Arguments::parse()))
}

fn run(Arguments { benchmark, class, execution }: Arguments) -> Result<()> {
    let runner = execution.start()?;
    println!("class: {class}");
    match benchmark {
        Benchmark::Cg => run_cg(&runner, cg::Cg::new(class)?),
        Benchmark::Mg => run_mg(&runner, mg::Mg::new(class)?),
        Benchmark::Ep => run_ep(&runner, ep::Ep::new(class)),
    }
}

fn run_cg(runner: &Runner, problem: cg::Cg) -> Result<()> {
    runner.explain(problem.command())?;
    let (zeta, residual) = runner.run(problem.command())?;
    println!("residual: {residual:.3e}");
    verify(&[("zeta", zeta, problem.published_zeta)], cg::TOLERANCE)
}

fn run_mg(runner: &Runner, problem: mg::Mg) -> Result<()> {
    runner.explain(problem.command())?;
    let norm = runner.run(problem.command())?;
    verify(&[("norm", norm, problem.published_norm)], mg::TOLERANCE)
}

fn run_ep(runner: &Runner, mut problem: ep::Ep) -> Result<()> {
    runner.explain(problem.command())?;
    let (sx, sy) = runner.run(problem.command())?;
    println!("counts: {:?}", problem.counts.read()?);
    let [published_sx, published_sy] = problem.published_sums;
    verify(&[("sx", sx, published_sx), ("sy", sy, published_sy)], ep::TOLERANCE)
}

/// Prints each named result, and fails unless all are within `tolerance` of their published values.
fn verify(results: &[(&str, f64, f64)], tolerance: f64) -> Result<()> {
    let mut misses = Vec::new();
    for (name, computed, published) in results {
        println!("{name}: {computed:.15e}");
        let is_close = (computed / published - 1.0).abs() <= tolerance;
        misses.extend((!is_close).then(|| format!("{name} should be {published:e}")));
    }
    println!("verified: {}", misses.is_empty());
    ensure!(misses.is_empty(), "{}, to a relative error of {tolerance:e}", misses.join(" and "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::verify;

    #[test]
    fn a_result_outside_the_tolerance_fails() {
        assert!(verify(&[("sx", -2.000_000_001, -2.0)], 1e-8).is_ok());
        for wrong in [-2.000_000_1, 2.0, f64::NAN] {
            let error = verify(&[("sx", 1.0, 1.0), ("sy", wrong, -2.0)], 1e-8).unwrap_err();
            assert_eq!(error.to_string(), "sy should be -2e0, to a relative error of 1e-8");
        }
    }
}
