//! The PTX that the build step made.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use xshell::{Shell, cmd};

use crate::build::{self, Build};
use crate::setup;

fn files(shell: &Shell, build: &Build) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for folder in &build.ptx_folders {
        files.extend(
            shell
                .read_dir(folder)?
                .into_iter()
                .filter(|file| file.extension().is_some_and(|extension| extension == "ptx")),
        );
    }
    ensure!(!files.is_empty(), "the build made no PTX");
    Ok(files)
}

fn is_for(file: &Path, target: &str) -> bool {
    file.to_string_lossy().ends_with(&format!(".{target}.ptx"))
}

pub fn write_readable(shell: &Shell) -> Result<()> {
    let build = Build::run(
        shell,
        &["--release", "--package", "warpweft-examples", "--package", "warpweft-applications"],
    )?;
    let folder = build::target_folder(shell)?.join("ptx");
    shell.remove_path(&folder)?;
    shell.create_dir(&folder)?;
    for file in files(shell, &build)?.iter().filter(|file| !is_for(file, "describe")) {
        shell.copy_file(file, &folder)?;
        println!("{}", folder.join(file.file_name().unwrap_or_default()).display());
    }
    Ok(())
}

/// Checks that NVIDIA's assembler accepts every module.
pub fn assemble_all(shell: &Shell, build: &Build) -> Result<()> {
    let (ptxas, files, scratch) =
        (setup::ptxas(shell)?, files(shell, build)?, shell.create_temp_dir()?);
    files.par_iter().enumerate().try_for_each(|(number, file)| {
        let (shell, cubin) = (Shell::new()?, scratch.path().join(format!("{number}.cubin")));
        // The oldest GPU that this assembler knows stands in for sm_70. Without optimisation it
        // checks just as much, in a fraction of the time.
        let architecture = if is_for(file, "sm_90") { "sm_90" } else { "sm_75" };
        cmd!(
            shell,
            "{ptxas} --compile-only --opt-level 0 --gpu-name {architecture} {file} -o {cubin}"
        )
        .quiet()
        .run()
        .with_context(|| format!("cannot assemble {}", file.display()))
    })?;
    println!("assembled {} PTX modules", files.len());
    Ok(())
}
