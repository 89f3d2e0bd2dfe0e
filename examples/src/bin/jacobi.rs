//! Weighted Jacobi sweeps on a sparse matrix.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use warpweft_examples::problem::{Options, Problem};
use warpweft_solvers::jacobi;

/// A relative residual far past any that an iteration which converges may rise to at first.
const DIVERGED: f64 = 1e6;

/// Runs weighted Jacobi on A x = A·1, from zero.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// How many sweeps to make.
    #[arg(long, default_value_t = 100)]
    sweeps: u32,
    /// The weight of each sweep's new values.
    #[arg(long, default_value_t = 0.8)]
    omega: f64,
}

fn main() -> ExitCode {
    warpweft_examples::report(run(Arguments::parse()))
}

fn run(Arguments { options, sweeps, omega }: Arguments) -> Result<()> {
    ensure!(omega.is_finite() && omega > 0.0, "--omega must be a positive number");
    let matrix = options.matrix()?;
    let diag = matrix.diagonal_positions()?;
    let problem = Problem::new(matrix, diag);
    let ((), x) = options
        .solve(&problem, |problem, x| jacobi(problem.a.args(), &problem.b, x, omega, sweeps))?;
    let residual = problem.print_outcome(sweeps, &x)?;
    ensure!(
        residual <= DIVERGED,
        "no convergence: the residual has grown; try a smaller --omega, or a diagonally dominant matrix"
    );
    Ok(())
}
