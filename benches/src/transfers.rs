//! Copies between pinned memory and the GPU: alone, and beside a kernel that takes as long.

use anyhow::Result;
use warpweft::{Buffer, Command, Event, Memory, Queue};

use crate::report::{Report, Timing, median, microseconds};
use crate::{baselines, kernels};

const SAMPLES: usize = 21;

pub fn run(queue: &Queue, report: &Report) -> Result<()> {
    let cases = ["upload", "download"]
        .into_iter()
        .flat_map(|workload| [1 << 20, 1 << 24, 1 << 28].map(|bytes| (workload, bytes)));
    for (workload, bytes) in cases.filter(|(workload, bytes)| report.wants(workload, bytes)) {
        let allocate = |memory| Buffer::<u8>::allocate(queue.device(), memory, bytes as usize);
        let (mut from, mut to) = (allocate(Memory::Pinned)?, allocate(Memory::Device)?);
        if workload == "download" {
            std::mem::swap(&mut from, &mut to);
        }
        let mut time = |variant: &str, beside: &dyn Fn() -> warpweft::Result<Option<Event>>| {
            let mut copy = || {
                let kernel = beside()?;
                queue.submit(Command::copy(&from, &mut to))?.wait()?;
                Ok(kernel.iter().try_for_each(Event::wait)?)
            };
            anyhow::Ok(Timing::new(variant, median(SAMPLES, || microseconds(&mut copy))?, None))
        };
        let alone = time("warpweft", &|| Ok(None))?;
        let overlapped = time("beside-a-kernel", &|| {
            queue.submit(kernels::spin(alone.median_us as u64)).map(Some)
        })?;
        let mut timings = vec![alone, overlapped];
        timings.extend(baselines::run(report, workload, "f32", bytes, &[])?);
        report.print(workload, bytes, &timings, 0.0)?;
    }
    Ok(())
}
