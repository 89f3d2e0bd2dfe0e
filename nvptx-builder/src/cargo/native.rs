//! Native code ahead of time, from NVIDIA's assembler.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::run;

const VARIABLE: &str = "WARPWEFT_NATIVE";

#[derive(Hash, Default)]
pub struct Assembler {
    program: PathBuf,
    /// 90 for sm_90. Empty if no native code is to be made.
    pub architectures: Vec<u32>,
}

/// NVIDIA's assembler, if it is on the `PATH` or in the CUDA toolkit.
pub fn ptxas() -> Option<PathBuf> {
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os);
    let toolkits = toolkits.map(PathBuf::from).chain(["/usr/local/cuda".into()]);
    let mut candidates =
        ["ptxas".into()].into_iter().chain(toolkits.map(|folder| folder.join("bin/ptxas")));
    candidates.find(|program| run(Command::new(program).arg("--version")).is_ok())
}

impl Assembler {
    /// For the architectures that the variable lists.
    pub fn requested() -> Result<Self> {
        println!("cargo::rerun-if-env-changed={VARIABLE}");
        let value = std::env::var(VARIABLE).unwrap_or_default().to_lowercase();
        let names = value.split(',').map(str::trim).filter(|name| !name.is_empty());
        let number =
            |name: &str| name.strip_prefix("sm_")?.parse().ok().filter(|number| *number >= 70);
        let mut architectures: Vec<u32> = names.map(number).collect::<Option<_>>().with_context(|| {
            format!("{VARIABLE}={value:?} is not valid: expected a list such as `sm_80,sm_90`, from sm_70 on")
        })?;
        architectures.sort_unstable();
        architectures.dedup();
        if architectures.is_empty() {
            return Ok(Self::default());
        }
        ["PATH", "CUDA_HOME", "CUDA_PATH"]
            .iter()
            .for_each(|name| println!("cargo::rerun-if-env-changed={name}"));
        let Some(program) = ptxas() else {
            println!("cargo::warning={VARIABLE} has no effect, because `ptxas` is not on the PATH");
            return Ok(Self::default());
        };
        Ok(Self { program, architectures })
    }

    /// Makes these files of the folder, as many at a time as Cargo allows a build script.
    pub fn run(&self, folder: &Path, cubins: Vec<&str>) -> Result<()> {
        let jobs = std::env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(1);
        let left = Mutex::new(cubins.iter());
        let next = || left.lock().ok()?.next();
        let work = || std::iter::from_fn(next).try_for_each(|cubin| self.assemble(folder, cubin));
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..cubins.len().min(jobs)).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().expect("a worker does not panic"))
        })
    }

    fn assemble(&self, folder: &Path, cubin: &str) -> Result<()> {
        let (ptx, architecture) = crate::embedding::source_of(cubin).context("no architecture")?;
        let mut ptxas = Command::new(&self.program);
        ptxas.args(["--generate-line-info", &format!("--gpu-name=sm_{architecture}")]);
        run(ptxas.arg(folder.join(ptx)).arg("--output-file").arg(folder.join(cubin)))
            .map(drop)
            .map_err(|error| {
                anyhow::anyhow!(
                    "`ptxas` cannot make sm_{architecture}: {}",
                    error.to_string().trim()
                )
            })
    }
}
