//! Running programs: the examples as a user would, and tests that need a process to themselves.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use warpweft::{Queue, Result};

/// Starts the test `name` again, after the shell command `setup`, and gives all that it prints.
/// In that process it runs `test`, and gives nothing.
pub fn in_own_process(
    name: &str,
    setup: &str,
    test: impl FnOnce() -> Result<()>,
) -> Option<String> {
    const IS_CHILD: &str = "WARPWEFT_IS_OWN_PROCESS";
    if std::env::var_os(IS_CHILD).is_some() {
        return test().map(|()| None).unwrap();
    }
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("{setup}\nexec \"$@\" 2>&1"), "sh"]).env(IS_CHILD, "");
    shell.arg(std::env::current_exe().unwrap()).args([
        name,
        "--exact",
        "--include-ignored",
        "--nocapture",
    ]);
    let text = String::from_utf8(shell.output().unwrap().stdout).unwrap();
    assert!(text.contains("test result: ok. 1 passed"), "{text}");
    Some(text)
}

/// Where the program `name` is: beside `sibling`, unless a bundle has moved it.
pub fn program(sibling: &str, name: &str) -> PathBuf {
    let built = Path::new(sibling).parent().unwrap();
    std::env::var_os("WARPWEFT_EXAMPLES").map_or(built.into(), PathBuf::from).join(name)
}

pub fn on_device_of(queue: &Queue, mut command: Command) -> Command {
    command
        .env("WARPWEFT_DEVICE", if crate::is_gpu(queue) { "gpu" } else { "cpu" })
        .env_remove("WARPWEFT_LOG");
    command
}

/// What a command that must succeed prints.
pub fn output_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// The message of a command that must fail.
pub fn error_of(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    assert_eq!(status.code(), Some(1), "{command:?}");
    String::from_utf8(stderr).unwrap()
}

/// The value on the line `key: value`.
pub fn value<'a>(output: &'a str, key: &str) -> &'a str {
    output
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))
        .unwrap_or_else(|| panic!("no {key} in {output}"))
}

pub fn number(output: &str, key: &str) -> f64 {
    value(output, key).parse().unwrap()
}
