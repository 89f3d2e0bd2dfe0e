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
        let found = shell.read_dir(folder)?.into_iter();
        files.extend(
            found.filter(|file| file.extension().is_some_and(|extension| extension == "ptx")),
        );
    }
    ensure!(!files.is_empty(), "the build made no PTX");
    Ok(files)
}

fn is_for(file: &Path, target: &str) -> bool {
    file.to_string_lossy().ends_with(&format!(".{target}.ptx"))
}

/// Whether it is one of the modules that every group has beside its own.
fn is_support(file: &Path) -> bool {
    ["describe", "condition.sm_70", "condition.sm_90"].iter().any(|target| is_for(file, target))
}

pub fn write_readable(shell: &Shell) -> Result<()> {
    let build = Build::run(
        shell,
        &["--release", "--package", "warpweft-examples", "--package", "warpweft-applications"],
    )?;
    let folder = build::target_folder(shell)?.join("ptx");
    shell.remove_path(&folder)?;
    shell.create_dir(&folder)?;
    for file in files(shell, &build)?.iter().filter(|file| !is_support(file)) {
        shell.copy_file(file, &folder)?;
    }
    let mut files = shell.read_dir(&folder)?;
    files.iter().for_each(|file| println!("{}", file.display()));
    match setup::ptxas(shell) {
        Ok(ptxas) => {
            files.retain(|file| is_for(file, "sm_90"));
            let tables = files.par_iter().map(|file| resources(&ptxas, file));
            println!(
                "\nFor sm_90, with sizes in bytes:\nregisters  spill stores  spill loads  stack  kernel"
            );
            print!("{}", tables.collect::<Result<String>>()?);
        }
        Err(error) => println!("Registers and spills are not listed: {error:#}"),
    }
    Ok(())
}

/// A line for each of the group's kernels.
fn resources(ptxas: &Path, file: &Path) -> Result<String> {
    let shell = Shell::new()?;
    let scratch = shell.create_temp_dir()?;
    let cubin = scratch.path().join("kernels.cubin");
    let log = cmd!(shell, "{ptxas} --verbose --gpu-name sm_90 {file} -o {cubin}").read_stderr()?;
    let kernels = log.split("Compiling entry function '").skip(1);
    let line = |report: &str| {
        let number = |unit: &str| report.split_once(unit)?.0.split_whitespace().next_back();
        let [registers, stores, loads, stack] =
            ["registers", "bytes spill stores", "bytes spill loads", "bytes stack frame"]
                .map(|unit| number(unit).unwrap_or("?"));
        let name = report.split('\'').next().unwrap_or_default();
        format!("{registers:>9}  {stores:>12}  {loads:>11}  {stack:>5}  {name}\n")
    };
    Ok(kernels.filter(|report| !report.starts_with("warpweft_")).map(line).collect())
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
