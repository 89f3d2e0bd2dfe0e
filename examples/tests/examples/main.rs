//! The examples, run as a user would run them.

mod queue_model;
mod solvers;

use std::process::Command;

use warpweft::Queue;
use warpweft_tests::programs::{error_of, number, on_device_of, output_of, program, value};

/// The command for an example on the device of `queue`.
fn example(queue: &Queue, name: &str) -> Command {
    on_device_of(queue, Command::new(program(env!("CARGO_BIN_EXE_cg"), name)))
}

#[test]
#[ignore = "needs a GPU"]
fn foreign_steps_invert_a_matrix_on_a_gpu() {
    let queue = Queue::on(&warpweft::Device::gpu().unwrap()).unwrap();
    for size in ["1", "300"] {
        let output = output_of(example(&queue, "foreign").args(["--size", size]));
        assert!(
            number(&output, "error") < 1e-12 && number(&output, "iterations") > 5.0,
            "{output}"
        );
    }
}
