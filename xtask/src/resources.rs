//! What the assembler gives each kernel on sm_90.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use xshell::{Shell, cmd};

/// The bytes of spill stores that a kernel's code may have.
const SPILL_BUDGET: u32 = 64;
/// A resident kernel fills its registers on purpose, with what would otherwise come from memory.
const RESIDENT_SPILL_BUDGET: u32 = 384;

pub struct Resources {
    kernel: String,
    registers: u32,
    pub spill_stores: u32,
    spill_loads: u32,
    stack: u32,
}

impl Resources {
    pub const HEADING: &str = "registers  spill stores  spill loads  stack  kernel";

    /// For the groups' own kernels, in those of `files` that are for sm_90.
    pub fn of_all(ptxas: &Path, files: &[PathBuf]) -> Result<Vec<Self>> {
        let files = files.par_iter().filter(|file| crate::ptx::is_for(file, "sm_90"));
        let kernels: Result<Vec<_>> = files.map(|file| Self::of(ptxas, file)).collect();
        Ok(kernels?.into_iter().flatten().collect())
    }

    fn of(ptxas: &Path, file: &Path) -> Result<Vec<Self>> {
        let shell = Shell::new()?;
        let scratch = shell.create_temp_dir()?;
        let cubin = scratch.path().join("kernels.cubin");
        let log =
            cmd!(shell, "{ptxas} --verbose --gpu-name sm_90 {file} -o {cubin}").read_stderr()?;
        let reports = log.split("Compiling entry function '").skip(1);
        reports
            .filter(|report| !report.starts_with("warpweft_"))
            .map(|report| {
                Self::parse(report).with_context(|| format!("cannot read the report {report}"))
            })
            .collect()
    }

    fn parse(report: &str) -> Option<Self> {
        let number = |unit| report.split_once(unit)?.0.split_whitespace().next_back()?.parse().ok();
        Some(Self {
            kernel: report.split_once('\'')?.0.into(),
            registers: number("registers")?,
            spill_stores: number("bytes spill stores")?,
            spill_loads: number("bytes spill loads")?,
            stack: number("bytes stack frame")?,
        })
    }

    pub fn spill_budget(&self) -> u32 {
        if self.kernel.contains("_resident_") { RESIDENT_SPILL_BUDGET } else { SPILL_BUDGET }
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { kernel, registers, spill_stores, spill_loads, stack } = self;
        write!(
            formatter,
            "{registers:>9}  {spill_stores:>12}  {spill_loads:>11}  {stack:>5}  {kernel}"
        )
    }
}
