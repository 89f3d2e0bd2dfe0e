//! Runs the CUDA C++ program of `benches/cuda/`.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, bytes_of, cast_slice};
use warpweft_solvers::CsrBuffers;

use crate::report::{Report, Timing};

/// A matrix as the baselines read it.
pub struct SparseMatrix<'a> {
    sizes: [u64; 2],
    arrays: [&'a [u8]; 4],
}

impl<'a> SparseMatrix<'a> {
    pub fn new<T: Pod>(row: &'a [u32], col: &'a [u32], diag: &'a [u32], val: &'a [T]) -> Self {
        let arrays = [cast_slice(row), cast_slice(col), cast_slice(diag), cast_slice(val)];
        Self { sizes: [row.len() as u64 - 1, val.len() as u64], arrays }
    }

    pub fn of(a: &'a CsrBuffers) -> Result<Self> {
        Ok(Self::new(a.row.read()?, a.col.read()?, a.diag.read()?, a.val.read()?))
    }

    pub fn input(&self) -> impl Iterator<Item = &[u8]> {
        [bytes_of(&self.sizes)].into_iter().chain(self.arrays)
    }
}

/// Each variant's timing for `workload`, with `input` on standard input.
pub fn run(
    report: &Report,
    workload: &str,
    real: &str,
    iterations: u32,
    input: &[&[u8]],
) -> Result<Vec<Timing>> {
    if report.options.no_baselines {
        return Ok(Vec::new());
    }
    let program = std::env::var_os("WARPWEFT_BASELINES").context(
        "WARPWEFT_BASELINES is not set: use `cargo xtask bench`, or pass --no-baselines",
    )?;
    let mut child = Command::new(program)
        .args([workload, real, &iterations.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut stdin = child.stdin.take().context("no pipe")?;
    let written = input.iter().try_for_each(|bytes| stdin.write_all(bytes));
    drop(stdin);
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "the baseline for {workload} failed");
    written?;
    let parse = |line: &str| {
        let [variant, median_us, checksum, bytes] =
            line.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        Some(Timing {
            variant: variant.into(),
            median_us: median_us.parse().ok()?,
            checksum: Some(checksum.parse().ok()?).filter(|sum| *sum != 0.0),
            bytes: Some(bytes.parse().ok()?),
        })
    };
    String::from_utf8(output.stdout)?
        .lines()
        .map(|line| parse(line).with_context(|| format!("the baseline printed {line:?}")))
        .collect()
}
