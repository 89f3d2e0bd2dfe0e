//! `cargo xtask test`.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::build::{self, Build};
use crate::{layers, ptx, setup};

/// Names a folder of reference matrices, which some tests then use.
pub const MATRICES: &str = "WARPWEFT_MATRICES";
/// Is in the name of each test that needs the simulator.
const SIMULATED: &str = "simulated";

pub fn run(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo fmt --all --check").run()?;
    layers::check(shell)?;
    setup::mpi(shell)?;
    // The build step's test of native code finds the assembler as a user's build would. This comes
    // first, since `cudarc` is built again when it changes.
    let ptxas = setup::ptxas(shell)?;
    let toolkit = ptxas.ancestors().nth(2).map(Path::to_owned);
    let _toolkit = toolkit.map(|folder| shell.push_env("CUDA_HOME", folder));
    cmd!(shell, "cargo clippy --workspace --all-targets -- --deny warnings").run()?;
    let build = Build::run(shell, &["--workspace", "--all-targets"])?;
    // The tests that run Cargo leave a core idle.
    std::thread::scope(|scope| {
        let beside = shell.clone();
        let (ptxas, build) = (&ptxas, &build);
        let checks = scope.spawn(move || {
            ptx::assemble_all(ptxas, build)?;
            ptx::check_spills(ptxas, &ptx::released(&beside)?)
        });
        let tested = run_tests(shell, build);
        tested.and(checks.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn run_tests(shell: &Shell, build: &Build) -> Result<()> {
    cmd!(shell, "cargo test --workspace --no-fail-fast").run()?;
    simulate(shell, build, &["--workspace", "--tests"])?;

    // Tests that need a GPU, the simulator or the matrices are `#[ignore]`d, and have that need in their name.
    let needs = [
        ("gpu", setup::has_gpu(shell)),
        ("reference", shell.var_os(MATRICES).is_some()),
        (SIMULATED, false),
    ];
    if needs.iter().any(|(_, is_met)| *is_met) {
        let skipped =
            needs.iter().filter(|(_, is_met)| !is_met).flat_map(|(need, _)| ["--skip", need]);
        cmd!(shell, "cargo test --workspace --tests -- --ignored {skipped...}").run()?;
    }
    Ok(())
}

/// Runs the tests of `targets` that use the simulator, which `build` has made, in the driver's place.
pub fn simulate(shell: &Shell, build: &Build, targets: &[&str]) -> Result<()> {
    let folder = shell.create_dir(build::target_folder(shell)?.join("simulator"))?;
    let library = build.simulator.as_ref().context("the simulator was not built")?;
    shell.copy_file(library, folder.join("libcuda.so.1"))?;
    let command = cmd!(shell, "cargo test {targets...} -- --ignored {SIMULATED}");
    Ok(command.env("LD_LIBRARY_PATH", folder).run()?)
}
