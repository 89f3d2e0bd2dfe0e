//! Timing, and printing what was timed.

use std::fmt::Display;
use std::time::Instant;

use anyhow::{Result, ensure};
use warpweft::{Device, Event};

use crate::Options;

const RUNS: usize = 7;

pub struct Report<'a> {
    pub options: &'a Options,
    device: String,
}

/// One variant's time, and a number that sums up its result.
pub struct Timing {
    pub variant: String,
    pub median_us: f64,
    pub checksum: Option<f64>,
    /// The device memory that it held.
    pub bytes: Option<u64>,
}

impl Timing {
    pub fn new(variant: impl Into<String>, median_us: f64, checksum: Option<f64>) -> Self {
        Self { variant: variant.into(), median_us, checksum, bytes: None }
    }
}

impl<'a> Report<'a> {
    pub fn new(options: &'a Options, device: &Device) -> Self {
        if !options.json {
            println!(
                "{device}\n{:<18}{:>14}  {:<16}{:>12}{:>12}{:>14}",
                "workload", "size", "variant", "median µs", "÷ warpweft", "bytes"
            );
        }
        Self { options, device: device.to_string() }
    }

    pub fn wants(&self, workload: &str, size: impl Display) -> bool {
        let name = format!("^{workload}/{size}/");
        self.options.filters.is_empty()
            || self.options.filters.iter().any(|filter| name.contains(filter))
    }

    /// Prints the variants of one measurement, which must agree on the result to within `tolerance`.
    pub fn print(
        &self,
        workload: &str,
        size: impl Display,
        timings: &[Timing],
        tolerance: f64,
    ) -> Result<()> {
        let (size, first) = (size.to_string(), &timings[0]);
        for Timing { variant, median_us, checksum, bytes } in timings {
            if self.options.json {
                let size = size.parse::<u64>().map_or(serde_json::json!(size), Into::into);
                println!(
                    "{}",
                    serde_json::json!({ "device": self.device, "workload": workload, "size": size, "variant": variant, "median_us": median_us, "bytes": bytes })
                );
            } else {
                println!(
                    "{workload:<18}{size:>14}  {variant:<16}{median_us:>12.2}{:>12.2}{:>14}",
                    median_us / first.median_us,
                    bytes.map_or(String::new(), |bytes| bytes.to_string())
                );
            }
            if let (Some(got), Some(expected)) = (checksum, first.checksum) {
                ensure!(
                    (got - expected).abs() <= tolerance * expected.abs(),
                    "{workload} {size}: {variant} gives {got}, but {} gives {expected}",
                    first.variant
                );
            }
        }
        Ok(())
    }
}

/// The median of `samples` calls of `sample`, after one more to warm up.
pub fn median(samples: usize, mut sample: impl FnMut() -> Result<f64>) -> Result<f64> {
    sample()?;
    let mut times = (0..samples).map(|_| sample()).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[samples / 2])
}

pub fn microseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_secs_f64() * 1e6)
}

/// The median wall time per iteration of `run`, each time on what `reset` has prepared.
pub fn per_iteration<S>(
    iterations: u32,
    state: &mut S,
    reset: impl Fn(&mut S) -> Result<()>,
    run: impl Fn(&mut S) -> Result<()>,
) -> Result<f64> {
    median(RUNS, || {
        reset(state)?;
        Ok(microseconds(|| run(state))? / f64::from(iterations))
    })
}

/// The median wall time of a submission and the wait for it, over `repeats` in a row, and its result.
pub fn time_submissions<R: Default>(
    repeats: u32,
    mut submit: impl FnMut() -> warpweft::Result<Event<R>>,
) -> Result<(f64, R)> {
    let mut result = R::default();
    let mut repeat = || {
        for _ in 0..repeats {
            result = submit()?.wait()?;
        }
        Ok(())
    };
    Ok((median(RUNS, || microseconds(&mut repeat))? / f64::from(repeats), result))
}

/// Weighs neighbours differently, so that elements in the wrong place show.
pub fn checksum<T: Copy + Into<f64>>(values: &[T]) -> f64 {
    values.iter().enumerate().map(|(index, value)| (*value).into() * (1 + index % 7) as f64).sum()
}

pub fn noise(len: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(7);
    std::iter::repeat_with(|| random.f64()).take(len).collect()
}
