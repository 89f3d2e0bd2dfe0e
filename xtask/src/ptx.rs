//! The PTX that the build step made.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use xshell::{Shell, cmd};

use crate::build::{self, Build};
use crate::resources::Resources;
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

pub fn is_for(file: &Path, target: &str) -> bool {
    file.to_string_lossy().ends_with(&format!(".{target}.ptx"))
}

/// Whether it is one of the modules that every group has beside its own.
fn is_support(file: &Path) -> bool {
    ["describe", "condition.sm_70", "condition.sm_90"].iter().any(|target| is_for(file, target))
}

/// The modules of the examples, the benchmarks and the test stencils, as a release has them.
pub fn released(shell: &Shell) -> Result<Vec<PathBuf>> {
    // These changes to the profile give the PTX of a release, in a fraction of its time.
    let packages = ["applications", "benches", "distributed", "examples", "solvers", "stencils"];
    let arguments = packages.into_iter().flat_map(|package| {
        let off = |key| format!("--config=profile.dev.package.warpweft-{package}.{key}=false");
        let settings = ["debug", "debug-assertions", "overflow-checks"].map(off);
        settings.into_iter().chain([format!("--package=warpweft-{package}")])
    });
    let arguments: Vec<_> = arguments.collect();
    let build = Build::check(shell, &arguments.iter().map(String::as_str).collect::<Vec<_>>())?;
    Ok(files(shell, &build)?.into_iter().filter(|file| !is_support(file)).collect())
}

pub fn write_readable(shell: &Shell) -> Result<()> {
    let folder = build::target_folder(shell)?.join("ptx");
    shell.remove_path(&folder)?;
    shell.create_dir(&folder)?;
    released(shell)?.iter().try_for_each(|file| shell.copy_file(file, &folder))?;
    let files = shell.read_dir(&folder)?;
    files.iter().for_each(|file| println!("{}", file.display()));
    match setup::ptxas(shell) {
        Ok(ptxas) => {
            println!("\nFor sm_90, with sizes in bytes:\n{}", Resources::HEADING);
            Resources::of_all(&ptxas, &files)?.iter().for_each(|kernel| println!("{kernel}"));
        }
        Err(error) => println!("Registers and spills are not listed: {error:#}"),
    }
    Ok(())
}

/// Fails if a kernel of an example or a benchmark spills more than its budget.
pub fn check_spills(ptxas: &Path, released: &[PathBuf]) -> Result<()> {
    let kernels = Resources::of_all(ptxas, released)?;
    let over = kernels.iter().filter(|kernel| kernel.spill_stores > kernel.spill_budget());
    let over: String = over.map(|kernel| format!("\n{kernel}")).collect();
    ensure!(over.is_empty(), "these kernels spill too much:\n{}{over}", Resources::HEADING);
    println!("{} kernels are within the budget for spills", kernels.len());
    Ok(())
}

/// Checks that NVIDIA's assembler accepts every module. Those for sm_90 differ by two instructions,
/// and `check_spills` assembles some.
pub fn assemble_all(ptxas: &Path, build: &Build) -> Result<()> {
    let shell = Shell::new()?;
    let (mut files, scratch) = (files(&shell, build)?, shell.create_temp_dir()?);
    files.retain(|file| !is_for(file, "sm_90"));
    files.par_iter().enumerate().try_for_each(|(number, file)| {
        let (shell, cubin) = (Shell::new()?, scratch.path().join(format!("{number}.cubin")));
        // The oldest GPU that this assembler knows stands in for sm_70. Without optimisation it
        // checks just as much, in a fraction of the time.
        cmd!(shell, "{ptxas} --compile-only --opt-level 0 --gpu-name sm_75 {file} -o {cubin}")
            .quiet()
            .run()
            .with_context(|| format!("cannot assemble {}", file.display()))
    })?;
    println!("assembled {} PTX modules", files.len());
    Ok(())
}
