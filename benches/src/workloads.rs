//! The library's well-known kernels, beside CUDA C++ on a GPU and beside rayon on the CPU.

use anyhow::Result;
use warpweft::{DeviceKind, Queue};
use warpweft_benches::trials::{Trial, WORKLOADS};

use crate::baselines;
use crate::report::{Report, Timing, checksum, per_iteration};

/// For the small size, and for the large one.
const GPU_REPEATS: [u32; 2] = [200, 10];
const CPU_REPEATS: [u32; 2] = [100, 2];

pub fn run(queue: &Queue, report: &Report) -> Result<()> {
    let on_gpu = queue.device().properties().kind == DeviceKind::Gpu;
    for workload in WORKLOADS {
        let (name, sizes, repeats) = match on_gpu {
            true => (workload.name.into(), workload.gpu_sizes, GPU_REPEATS),
            false => (format!("{}-cpu", workload.name), workload.cpu_sizes, CPU_REPEATS),
        };
        for (size, repeats) in
            sizes.into_iter().zip(repeats).filter(|(size, _)| report.wants(&name, size))
        {
            let mut timings =
                vec![time("warpweft", (workload.prepare)(Some(queue), size), repeats)?];
            match on_gpu {
                true => timings.extend(baselines::run(
                    report,
                    &name,
                    "f32",
                    repeats,
                    &[bytemuck::bytes_of(&size)],
                )?),
                false => timings.push(time("rayon", (workload.prepare)(None, size), repeats)?),
            }
            report.print(&name, size, &timings, workload.tolerance.max(1e-9))?;
        }
    }
    Ok(())
}

/// The checksum is of the first run, since some kernels work in place.
fn time(variant: &str, mut trial: Trial, repeats: u32) -> Result<Timing> {
    let output: Vec<_> = trial(repeats, true)?.into_iter().map(f64::abs).collect();
    let median_us = per_iteration(
        repeats,
        &mut trial,
        |_| Ok(()),
        |trial| Ok(trial(repeats, false).map(drop)?),
    )?;
    Ok(Timing::new(variant, median_us, Some(checksum(&output))))
}
