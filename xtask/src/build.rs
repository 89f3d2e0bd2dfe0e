//! Runs compilers, and finds what they made.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Message, MetadataCommand};
use xshell::{Shell, cmd};

use crate::setup;

/// The outcome of one `cargo build`.
#[derive(Default)]
pub struct Build {
    /// Programs and test harnesses.
    pub executables: Vec<Artifact>,
    /// Where each package's build step left its PTX.
    pub ptx_folders: Vec<PathBuf>,
    /// The library that stands in for NVIDIA's driver.
    pub simulator: Option<PathBuf>,
}

impl Build {
    pub fn run(shell: &Shell, arguments: &[&str]) -> Result<Self> {
        Self::by(&["build"], shell, arguments)
    }

    /// Makes the PTX, and no programs.
    pub fn check(shell: &Shell, arguments: &[&str]) -> Result<Self> {
        // With an option in front, the build step does not know that Cargo is only checking.
        Self::by(&["--color=auto", "check"], shell, arguments)
    }

    fn by(subcommand: &[&str], shell: &Shell, arguments: &[&str]) -> Result<Self> {
        let mut cargo = Command::from(cmd!(
            shell,
            "cargo {subcommand...} --message-format=json-render-diagnostics {arguments...}"
        ));
        let output = cargo.stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "the build failed");
        let mut build = Self::default();
        for message in Message::parse_stream(&output.stdout[..]) {
            match message? {
                Message::CompilerArtifact(artifact) if artifact.executable.is_some() => {
                    build.executables.push(artifact)
                }
                Message::CompilerArtifact(artifact) if artifact.target.is_cdylib() => {
                    build.simulator = artifact.filenames.first().map(Into::into);
                }
                Message::BuildScriptExecuted(script) => {
                    build.ptx_folders.extend(
                        script
                            .env
                            .into_iter()
                            .filter(|(name, _)| name == "WARPWEFT_PTX")
                            .map(|(_, folder)| folder.into()),
                    );
                }
                _ => {}
            }
        }
        Ok(build)
    }

    pub fn program(&self, name: &str) -> Result<&Path> {
        let artifact = self
            .executables
            .iter()
            .find(|artifact| artifact.target.name == name && !artifact.profile.test);
        Ok(artifact
            .and_then(|artifact| artifact.executable.as_ref())
            .with_context(|| format!("there is no program `{name}`"))?
            .as_std_path())
    }
}

pub fn target_folder(shell: &Shell) -> Result<PathBuf> {
    Ok(MetadataCommand::new()
        .current_dir(shell.current_dir())
        .no_deps()
        .exec()?
        .target_directory
        .into())
}

/// The CUDA C++ baselines, compiled unless they are up to date.
pub fn baselines(shell: &Shell) -> Result<PathBuf> {
    let program = target_folder(shell)?.join("baselines");
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    if shell.read_dir("benches/cuda")?.iter().any(|source| modified(source) > modified(&program)) {
        let nvcc = setup::nvcc(shell)?;
        let libraries = nvcc
            .ancestors()
            .nth(2)
            .map(|prefix| format!("-Xlinker=-rpath,{}", prefix.join("lib").display()));
        let architectures =
            ["-gencode=arch=compute_75,code=compute_75", "-gencode=arch=compute_90,code=sm_90"];
        cmd!(shell, "{nvcc} -O3 -std=c++17 -ccbin g++ {architectures...} benches/cuda/main.cu -o {program} -lcublas -lcusparse {libraries...}").run()?;
    }
    Ok(program)
}
