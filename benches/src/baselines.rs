//! Runs the CUDA C++ program of `benches/cuda/`.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::report::{Report, Timing};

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
        let [variant, median_us, checksum] =
            line.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        Some(Timing {
            variant: variant.into(),
            median_us: median_us.parse().ok()?,
            checksum: Some(checksum.parse().ok()?).filter(|sum| *sum != 0.0),
        })
    };
    String::from_utf8(output.stdout)?
        .lines()
        .map(|line| parse(line).with_context(|| format!("the baseline printed {line:?}")))
        .collect()
}
