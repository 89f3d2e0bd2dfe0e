//! The system `A x = A·1` that the solver examples set up from their command lines.

use std::path::PathBuf;

use anyhow::Result;
use warpweft::{Buffer, Command};

use crate::execution::Execution;
use crate::matrix::Matrix;
use crate::matrix_market;
use warpweft_solvers::CsrBuffers;

#[derive(clap::Args)]
pub struct Options {
    /// A Matrix Market file.
    #[arg(long, value_name = "FILE", conflicts_with = "grid")]
    matrix: Option<PathBuf>,
    /// The side of a grid for the 5-point Poisson operator.
    #[arg(long, value_name = "N", default_value_t = 128)]
    grid: usize,
    #[command(flatten)]
    execution: Execution,
}

pub struct Problem {
    pub matrix: Matrix,
    pub a: CsrBuffers,
    pub b: Buffer<f64>,
}

impl Options {
    pub fn matrix(&self) -> Result<Matrix> {
        self.matrix.as_deref().map_or_else(|| Matrix::poisson(self.grid), matrix_market::read)
    }

    /// Solves from zero with the command that `solver` makes, and returns its result and solution.
    pub fn solve<R>(
        &self,
        problem: &Problem,
        solver: impl for<'x> Fn(&'x Problem, &'x mut Buffer<f64>) -> Command<'x, R>,
    ) -> Result<(R, Buffer<f64>)> {
        let runner = self.execution.start()?;
        let mut x = Buffer::zeroed(problem.matrix.rows());
        runner.explain(solver(problem, &mut x))?;
        let result = runner.run(solver(problem, &mut x))?;
        Ok((result, x))
    }
}

impl Problem {
    /// `diag` may be empty for a solver that does not divide by the diagonal.
    pub fn new(matrix: Matrix, diag: Vec<u32>) -> Self {
        let b = matrix.multiply(&vec![1.0; matrix.rows()]).into();
        let a = matrix.buffers(diag);
        Self { matrix, a, b }
    }

    /// Prints the iterations and the relative residual of `x`, and returns the latter.
    pub fn print_outcome(&self, iterations: u32, x: &Buffer<f64>) -> Result<f64> {
        let residual = self.matrix.relative_residual(self.b.read()?, x.read()?);
        println!("iterations: {iterations}\nresidual: {residual:.10e}");
        Ok(residual)
    }
}
