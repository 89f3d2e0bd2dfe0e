//! What the example programs and the benchmarks share.

pub mod execution;
pub mod matrix;
pub mod matrix_market;
pub mod problem;

use std::process::ExitCode;

/// Prints an error on one line, with its causes, and exits non-zero.
pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    outcome
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
