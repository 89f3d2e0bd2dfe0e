//! What the example programs and the benchmarks share.

pub mod execution;
pub mod kernels;
pub mod matrix;
pub mod matrix_market;
pub mod multigrid;
pub mod npb;
pub mod problem;
/// Weighted Jacobi and conjugate gradients on a sparse matrix.
pub mod solvers;
pub mod wave;

use std::process::ExitCode;

/// Prints an error on one line, with its causes, and exits non-zero.
pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    outcome
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
