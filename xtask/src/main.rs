//! The project's commands: `cargo xtask --help`.

mod build;
mod bundle;
mod example;
mod explain;
mod layers;
mod planted;
mod ptx;
mod resources;
mod sanitize;
mod setup;
mod test;

use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use xshell::Shell;

use build::Build;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Builds an example in release and runs it on the best device. A distributed one takes `--ranks R`.
    #[command(disable_help_flag = true)]
    Run(Example),
    /// Runs an example, and draws the schedules of its groups before and after the passes.
    #[command(disable_help_flag = true)]
    Explain(Example),
    /// Checks the toolchain, the driver and the devices, and gives the remedy for what is missing.
    Doctor,
    /// Lints, runs every test, assembles all PTX, and checks for spills.
    Test,
    /// Plants faults in these PTX passes, or in all that move code, and says which tests catch each.
    Plant { passes: Vec<String> },
    /// Runs the tests of the CPU device under a sanitizer.
    Sanitize { sanitizer: sanitize::Sanitizer },
    /// Writes the examples' PTX to target/ptx/, and with `ptxas` lists each kernel's registers and spills.
    BuildPtx,
    /// Writes target/bundle/: tests, examples and benchmarks for a GPU host that has no Rust.
    Bundle,
    /// Runs the benchmarks whose `workload/size` contains a filter; takes `--json`.
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

#[derive(clap::Args)]
struct Example {
    example: String,
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

fn main() -> ExitCode {
    perform(Task::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn perform(task: Task) -> Result<ExitCode> {
    let shell = Shell::new()?;
    shell.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    if !matches!(task, Task::Doctor) {
        setup::rust_src(&shell)?;
    }
    match task {
        Task::Doctor => {
            let build = Build::run(&shell, &["--package", "warpweft-doctor"])?;
            return hand_over(&mut Command::new(build.program("warpweft-doctor")?));
        }
        Task::Explain(Example { example, arguments }) => {
            explain::run(&shell, &example, example::command(&shell, &example, arguments)?)?
        }
        Task::Run(Example { example, arguments }) => {
            return hand_over(&mut example::command(&shell, &example, arguments)?);
        }
        Task::Bench { arguments } => {
            let build = Build::run(&shell, &["--release", "--package", "warpweft-benches"])?;
            let mut benchmarks = Command::new(build.program("benchmarks")?);
            if setup::has_gpu(&shell) {
                benchmarks.env("WARPWEFT_BASELINES", build::baselines(&shell)?);
            }
            return hand_over(benchmarks.args(arguments));
        }
        Task::Test => test::run(&shell)?,
        Task::Plant { passes } => planted::run(&shell, &passes)?,
        Task::Sanitize { sanitizer } => sanitize::run(&shell, sanitizer)?,
        Task::BuildPtx => ptx::write_readable(&shell)?,
        Task::Bundle => bundle::write(&shell)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs a program in the user's own folder, and passes its exit status on.
fn hand_over(program: &mut Command) -> Result<ExitCode> {
    let status = program.status().context("cannot start the program")?;
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}
