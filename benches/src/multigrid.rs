//! Multigrid on Poisson's equation, per V-cycle with the norm of its residual.

use anyhow::{Result, ensure};
use bytemuck::{bytes_of, cast_slice};
use warpweft::{Buffer, Queue};
use warpweft_applications::multigrid::Hierarchy;

use crate::baselines::SparseMatrix;
use crate::report::{Report, Timing, checksum, noise, per_iteration};
use crate::{baselines, plans};

/// The last two have levels that share no points.
const SIDES: [usize; 8] = [63, 127, 255, 511, 1023, 2047, 100, 700];
const CYCLES: u32 = 10;

pub fn run(queue: &Queue, report: &Report) -> Result<()> {
    for side in SIDES.into_iter().filter(|side| report.wants("multigrid", side)) {
        let hierarchy = Hierarchy::poisson(side)?;
        let (b, mut x) = (Buffer::from(noise(side * side)), Buffer::zeroed(side * side));
        let mut timings = plans::time(queue, report, |plan| {
            let solve = |x: &mut Buffer<f64>| {
                let made = queue.submit(hierarchy.solve(&b, x, 0.0, CYCLES).plan(plan))?.wait()?;
                ensure!(made == CYCLES, "multigrid stopped after {made} cycles");
                Ok(())
            };
            let median_us = per_iteration(CYCLES, &mut x, |x| plans::zero(queue, x), solve)?;
            Ok((median_us, checksum(x.read()?)))
        })?;
        timings.extend(baseline(report, &hierarchy, b.read()?)?);
        report.print("multigrid", side, &timings, 1e-9)?;
    }
    Ok(())
}

fn baseline(report: &Report, Hierarchy { levels }: &Hierarchy, b: &[f64]) -> Result<Vec<Timing>> {
    let count = levels.len();
    let transfers =
        levels[..count - 1].iter().flat_map(|level| [&level.restriction, &level.prolongation]);
    let matrices = levels.iter().map(|level| &level.a).chain(transfers);
    let matrices = matrices.map(SparseMatrix::of).collect::<Result<Vec<_>>>()?;
    let mut input = vec![bytes_of(&count)];
    input.extend(matrices.iter().flat_map(SparseMatrix::input).chain([cast_slice(b)]));
    baselines::run(report, "multigrid", "f64", CYCLES, &input)
}
