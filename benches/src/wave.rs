//! The FDTD simulation, per time step.

use anyhow::Result;
use bytemuck::{bytes_of, cast_slice};
use warpweft::Queue;
use warpweft_applications::wave::Simulation;

use crate::report::{Report, checksum, per_iteration};
use crate::{baselines, plans};

const SIDES: [usize; 6] = [128, 256, 512, 1024, 4096, 300];

pub fn run(queue: &Queue, report: &Report) -> Result<()> {
    for side in SIDES.into_iter().filter(|side| report.wants("wave", side)) {
        let steps = if side <= 1024 { 400 } else { 40 };
        let mut simulation = Simulation::double_slit(side)?;
        let mut timings = plans::time(queue, report, |plan| {
            let reset = |Simulation { ez, hx, hy, .. }: &mut Simulation| {
                [ez, hx, hy].into_iter().try_for_each(|field| plans::zero(queue, field))
            };
            let median_us = per_iteration(steps, &mut simulation, reset, |simulation| {
                Ok(queue.submit(simulation.advance(0..steps).plan(plan))?.wait()?)
            })?;
            let magnitudes: Vec<_> = simulation.ez.read()?.iter().map(|ez| ez.abs()).collect();
            Ok((median_us, checksum(&magnitudes)))
        })?;
        let Simulation { decay, gain, source_row, period, .. } = &simulation;
        let sizes = [side as u64, *source_row as u64, u64::from(*period)];
        let input = [bytes_of(&sizes), cast_slice(decay.read()?), cast_slice(gain.read()?)];
        timings.extend(baselines::run(report, "wave", "f32", steps, &input)?);
        // nvcc fuses multiplications with additions, and single precision shows it.
        report.print("wave", side, &timings, 1e-3)?;
    }
    Ok(())
}
