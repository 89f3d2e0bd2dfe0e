//! Six elementwise steps and a sum, beside a plain copy of the same input.

use anyhow::Result;
use warpweft::{Buffer, Queue};

use crate::report::{Report, Timing, noise, per_iteration};
use crate::{baselines, kernels};

const REPEATS: u32 = 10;

pub fn run(queue: &Queue, report: &Report) -> Result<()> {
    for size in [1 << 27, 3_000_001].into_iter().filter(|size| report.wants("pipeline", size)) {
        let x = Buffer::from(noise(size));
        let mut state = (Buffer::zeroed(size), 0.0);
        let median_us = per_iteration(
            REPEATS,
            &mut state,
            |_| Ok(()),
            |(y, total)| {
                let events = (0..REPEATS)
                    .map(|_| queue.submit(kernels::pipeline(&x, y)))
                    .collect::<Result<Vec<_>, _>>()?;
                events.iter().try_for_each(|event| event.wait().map(|sum| *total = sum))?;
                Ok(())
            },
        )?;
        let mut timings = vec![Timing::new("warpweft", median_us, Some(state.1))];
        timings.extend(baselines::run(
            report,
            "pipeline",
            "f64",
            REPEATS,
            &[bytemuck::bytes_of(&size), bytemuck::cast_slice(x.read()?)],
        )?);
        report.print("pipeline", size, &timings, 1e-9)?;
    }
    Ok(())
}
