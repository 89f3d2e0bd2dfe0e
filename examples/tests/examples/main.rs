//! The examples, run as a user would run them.

mod babelstream;
mod multigrid;
mod npb;
mod queue_model;
mod solvers;
mod wave;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use warpweft::Queue;

/// The command for an example on the device of `queue`.
fn example(queue: &Queue, name: &str) -> Command {
    let built = Path::new(env!("CARGO_BIN_EXE_cg")).parent().unwrap();
    let folder = std::env::var_os("WARPWEFT_EXAMPLES").map_or(built.into(), PathBuf::from);
    let mut command = Command::new(folder.join(name));
    command
        .env("WARPWEFT_DEVICE", if warpweft_tests::is_gpu(queue) { "gpu" } else { "cpu" })
        .env_remove("WARPWEFT_LOG");
    command
}

/// What a command that must succeed prints.
fn output_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// The message of a command that must fail.
fn error_of(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    assert_eq!(status.code(), Some(1), "{command:?}");
    String::from_utf8(stderr).unwrap()
}

/// The value on the line `key: value`.
fn value<'a>(output: &'a str, key: &str) -> &'a str {
    output
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))
        .unwrap_or_else(|| panic!("no {key} in {output}"))
}

fn number(output: &str, key: &str) -> f64 {
    value(output, key).parse().unwrap()
}
