//! The applications, run as a user would run them.

mod babelstream;
mod multigrid;
mod npb;
mod wave;

use std::process::Command;

use warpweft::Queue;
use warpweft_tests::programs::{error_of, number, on_device_of, output_of, program, value};

/// The command for an application on the device of `queue`.
fn example(queue: &Queue, name: &str) -> Command {
    on_device_of(queue, Command::new(program(env!("CARGO_BIN_EXE_npb"), name)))
}
