//! Has Cargo and rustc compile a package's kernel modules for the GPU.

mod checks;
mod compile;
mod failure;
mod images;
mod manifest;
mod native;
mod optimiser;
mod project;
mod script;
mod source;
mod statics;
mod sysroot;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

pub use native::ptxas;
pub use script::build;
pub use sysroot::rust_src;

const TARGET: &str = "nvptx64-nvidia-cuda";

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn rustc() -> Command {
    Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
}

/// The command's standard output, or an error that holds its standard error.
fn run(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    if !output.status.success() {
        bail!("\n{}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// A run of Cargo in the folder of the user's `project`, whose configuration it follows, that builds into `target`.
fn cargo(subcommand: &str, project: &Path, manifest: &Path, target: &Path) -> Result<Command> {
    let mut cargo = Command::new(std::env::var_os("CARGO").context("no CARGO")?);
    cargo
        .current_dir(project)
        .env("CARGO_BUILD_BUILD_DIR", target)
        // It is for the user's own packages.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .args([subcommand, "--quiet", "--offline", "--color=never", "--manifest-path"])
        .arg(manifest)
        .arg("--target-dir")
        .arg(target);
    Ok(cargo)
}
