//! Conjugate gradients on a sparse matrix.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use warpweft_examples::problem::{Options, Problem};
use warpweft_solvers::{cg, pcg};

/// The residual that the solver updates drifts from the true one by rounding.
const DRIFT: f64 = 10.0;

/// Solves A x = A·1 by conjugate gradients, from zero.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// The residual to reach, relative to the right-hand side.
    #[arg(long, default_value_t = 1e-8)]
    tol: f64,
    /// Use the diagonal as a preconditioner.
    #[arg(long)]
    precondition: bool,
    /// The most iterations [default: ten for each row, and at least 1000].
    #[arg(long)]
    limit: Option<u32>,
}

fn main() -> ExitCode {
    warpweft_examples::report(run(Arguments::parse()))
}

fn run(Arguments { options, tol, precondition, limit }: Arguments) -> Result<()> {
    ensure!(tol.is_finite() && tol > 0.0, "--tol must be a positive number");
    let matrix = options.matrix()?;
    matrix.check_symmetric().context("conjugate gradients needs a symmetric matrix")?;
    let diag = if precondition { matrix.diagonal_positions()? } else { Vec::new() };
    let limit = limit.unwrap_or(u32::try_from(10 * matrix.rows()).unwrap_or(u32::MAX).max(1000));
    let problem = Problem::new(matrix, diag);
    let goal = tol * problem.b.read()?.iter().map(|b| b * b).sum::<f64>().sqrt();

    let ((iterations, rr), x) = options.solve(&problem, |problem, x| match precondition {
        true => pcg(problem.a.args(), &problem.b, x, goal, limit),
        false => cg(problem.a.args(), &problem.b, x, goal, limit),
    })?;
    let residual = problem.print_outcome(iterations, &x)?;
    ensure!(
        rr.is_finite(),
        "no convergence: the method broke down, so the matrix is not positive definite or its values overflow"
    );
    let advice = if precondition {
        "raise --limit or --tol"
    } else {
        "try --precondition, or raise --limit or --tol"
    };
    ensure!(rr <= goal * goal, "no convergence in {iterations} iterations: {advice}");
    ensure!(residual <= DRIFT * tol, "no convergence: rounding keeps the residual above --tol");
    Ok(())
}
