//! Installs what the commands need, if it is missing.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use xshell::{Shell, cmd};

const CUDA: &str = "cuda-version=13.0";
const ASSEMBLER: [&str; 1] = ["cuda-nvcc-tools"];
const COMPILER: [&str; 7] = [
    "cuda-nvcc-tools",
    "cuda-nvcc-impl",
    "cuda-cudart-dev",
    "cuda-cccl",
    "cuda-driver-dev",
    "libcublas-dev",
    "libcusparse-dev",
];

pub fn rust_src(shell: &Shell) -> Result<()> {
    let library = nvptx_builder::rust_src()?;
    if library.exists()
        || (cmd!(shell, "rustup component add rust-src").run().is_ok() && library.exists())
    {
        return Ok(());
    }
    let version = cmd!(shell, "rustc --version").read()?;
    let version = version.split_whitespace().nth(1).context("rustc gave no version")?;
    let prefix =
        conda_forge(shell, &format!("rust-src-{version}"), &[&format!("rust-src={version}")])
            .context("cannot install rust-src")?;
    let link = library.ancestors().nth(2).context("the toolchain has no rustlib")?;
    link_folder(prefix.join("lib/rustlib/src"), link)
        .with_context(|| format!("cannot make {}", link.display()))
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link_folder;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as link_folder;

pub fn ptxas(shell: &Shell) -> Result<PathBuf> {
    nvptx_builder::ptxas()
        .map_or_else(|| cuda_tool(shell, "ptxas", "cuda-13.0-assembler", &ASSEMBLER), Ok)
}

pub fn nvcc(shell: &Shell) -> Result<PathBuf> {
    cuda_tool(shell, "nvcc", "cuda-13.0", &COMPILER)
}

/// Open MPI, and the libclang with which the `mpi` crate reads its headers.
pub fn mpi(shell: &Shell) -> Result<()> {
    let packages = ["openmpi-bin", "libopenmpi-dev", "libclang-dev"];
    let has_libclang = || {
        cmd!(shell, "ldconfig -p")
            .quiet()
            .read()
            .map_or(true, |known| known.contains("libclang-1") || known.contains("libclang.so"))
    };
    if is_installed(shell, "mpirun") && is_installed(shell, "mpicc") && has_libclang() {
        return Ok(());
    }
    let sudo = (cmd!(shell, "id -u").quiet().read()? != "0").then_some("sudo");
    cmd!(shell, "env {sudo...} apt-get update --quiet=2")
        .run()
        .and_then(|()| cmd!(shell, "env {sudo...} apt-get install --quiet=2 --yes --no-install-recommends {packages...}").ignore_stdout().run())
        .with_context(|| format!("install what Debian calls {}", packages.join(", ")))
}

pub fn has_graphviz(shell: &Shell) -> bool {
    cmd!(shell, "dot -V").quiet().ignore_stderr().run().is_ok()
}

pub fn has_gpu(shell: &Shell) -> bool {
    cmd!(shell, "nvidia-smi --list-gpus")
        .quiet()
        .ignore_stderr()
        .read()
        .is_ok_and(|gpus| !gpus.is_empty())
}

fn cuda_tool(shell: &Shell, tool: &str, environment: &str, packages: &[&str]) -> Result<PathBuf> {
    if is_installed(shell, tool) {
        return Ok(tool.into());
    }
    let prefix = conda_forge(shell, environment, &[&[CUDA], packages].concat());
    Ok(prefix.with_context(|| format!("`{tool}` is not on the PATH"))?.join("bin").join(tool))
}

fn is_installed(shell: &Shell, program: &str) -> bool {
    cmd!(shell, "{program} --version").quiet().ignore_stdout().ignore_stderr().run().is_ok()
}

/// The folder of an environment that holds `packages`, in the user's cache.
fn conda_forge(shell: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let prefix = cache.context("there is no home folder")?.join(Path::new("warpweft").join(name));
    let complete = prefix.join("complete");
    if !complete.exists() {
        let Some(installer) = ["micromamba", "mamba", "conda"]
            .into_iter()
            .find(|installer| is_installed(shell, installer))
        else {
            bail!(
                "install it, or install micromamba so that {} can come from conda-forge",
                packages.join(", ")
            );
        };
        shell.remove_path(&prefix)?;
        cmd!(
            shell,
            "{installer} create --quiet --yes --prefix {prefix} --channel conda-forge {packages...}"
        )
        .ignore_stdout()
        .run()?;
        shell.write_file(complete, "")?;
    }
    Ok(prefix)
}
