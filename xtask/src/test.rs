//! `cargo xtask test`.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::build::Build;
use crate::{ptx, setup};

/// Names a folder of reference matrices, which some tests then use.
pub const MATRICES: &str = "WARPWEFT_MATRICES";

pub fn run(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo fmt --all --check").run()?;
    setup::mpi(shell)?;
    cmd!(shell, "cargo clippy --workspace --all-targets -- --deny warnings").run()?;
    ptx::assemble_all(shell, &Build::run(shell, &["--workspace", "--all-targets"])?)?;
    // The build step's test of native code finds the assembler as a user's build would.
    let toolkit = setup::ptxas(shell)?.ancestors().nth(2).map(Path::to_owned);
    let _toolkit = toolkit.map(|folder| shell.push_env("CUDA_HOME", folder));
    cmd!(shell, "cargo test --workspace --no-fail-fast").run()?;

    // Tests that need a GPU or the matrices are `#[ignore]`d, and have that need in their name.
    let needs = [("gpu", setup::has_gpu(shell)), ("reference", shell.var_os(MATRICES).is_some())];
    if needs.iter().any(|(_, is_met)| *is_met) {
        let skipped =
            needs.iter().filter(|(_, is_met)| !is_met).flat_map(|(need, _)| ["--skip", need]);
        cmd!(shell, "cargo test --workspace --tests -- --ignored {skipped...}").run()?;
    }
    Ok(())
}
