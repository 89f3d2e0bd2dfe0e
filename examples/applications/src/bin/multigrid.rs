//! Poisson's equation by multigrid, as one submission.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use warpweft::Buffer;
use warpweft_applications::multigrid::Hierarchy;
use warpweft_examples::execution::Execution;
use warpweft_examples::matrix::Matrix;

/// Solves A x = A·1 for the 5-point Poisson operator by V(2,2)-cycles, from zero.
#[derive(Parser)]
struct Arguments {
    /// The side of the finest grid.
    #[arg(long, value_name = "N", default_value_t = 255)]
    grid: usize,
    /// The residual to reach, relative to the right-hand side.
    #[arg(long, default_value_t = 1e-8)]
    tol: f64,
    /// The most cycles.
    #[arg(long, default_value_t = 50)]
    limit: u32,
    #[command(flatten)]
    execution: Execution,
}

fn main() -> ExitCode {
    warpweft_examples::report(run(Arguments::parse()))
}

fn run(Arguments { grid, tol, limit, execution }: Arguments) -> Result<()> {
    ensure!(tol.is_finite() && tol > 0.0, "--tol must be a positive number");
    let (matrix, hierarchy) = (Matrix::poisson(grid)?, Hierarchy::poisson(grid)?);
    let b = Buffer::from(matrix.multiply(&vec![1.0; matrix.rows()]));
    let goal = tol * b.read()?.iter().map(|b| b * b).sum::<f64>().sqrt();
    let mut x = Buffer::zeroed(matrix.rows());

    let runner = execution.start()?;
    runner.explain(hierarchy.solve(&b, &mut x, goal, limit))?;
    let iterations = runner.run(hierarchy.solve(&b, &mut x, goal, limit))?;
    let residual = matrix.relative_residual(b.read()?, x.read()?);
    println!("levels: {}", hierarchy.levels.len());
    println!("iterations: {iterations}\nresidual: {residual:.10e}");
    ensure!(residual <= tol, "no convergence in {iterations} iterations: raise --limit or --tol");
    Ok(())
}
