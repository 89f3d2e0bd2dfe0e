//! The system `A x = A·1` that the solver examples set up from their command lines.

use std::path::PathBuf;

use anyhow::Result;
use warpweft::{Buffer, Command, Plan, Queue};

use crate::matrix::Matrix;
use crate::matrix_market;
use crate::solvers::CsrBuffers;

#[derive(clap::Args)]
pub struct Options {
    /// A Matrix Market file.
    #[arg(long, value_name = "FILE", conflicts_with = "grid")]
    matrix: Option<PathBuf>,
    /// The side of a grid for the 5-point Poisson operator.
    #[arg(long, value_name = "N", default_value_t = 128)]
    grid: usize,
    /// Force a plan: graph, overlapped, resident, block or streaming on a GPU; serial, team or adaptive on the CPU.
    #[arg(long)]
    plan: Option<Plan>,
    /// Print the schedule and the choice of plan first.
    #[arg(long)]
    explain: bool,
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
        let queue = Queue::new()?;
        println!("device: {}", queue.device());
        let mut x = Buffer::zeroed(problem.matrix.rows());
        if self.explain {
            print!("{}", queue.explain(solver(problem, &mut x).plan(self.plan))?);
        }
        let result = queue.submit(solver(problem, &mut x).plan(self.plan))?.wait()?;
        Ok((result, x))
    }
}

impl Problem {
    /// `diag` may be empty for a solver that does not divide by the diagonal.
    pub fn new(matrix: Matrix, diag: Vec<u32>) -> Self {
        let b = matrix.multiply(&vec![1.0; matrix.rows()]).into();
        let a = CsrBuffers {
            row: matrix.row[..].into(),
            col: matrix.col[..].into(),
            val: matrix.val[..].into(),
            diag: diag.into(),
        };
        Self { matrix, a, b }
    }

    /// Prints the iterations and the relative residual of `x`, and returns the latter.
    pub fn print_outcome(&self, iterations: u32, x: &Buffer<f64>) -> Result<f64> {
        let residual = self.matrix.relative_residual(self.b.read()?, x.read()?);
        println!("iterations: {iterations}\nresidual: {residual:.10e}");
        Ok(residual)
    }
}
