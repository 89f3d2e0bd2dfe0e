//! The host's time to submit a cached group, beside bare launches of as many kernels.

use std::sync::Barrier;

use anyhow::Result;
use warpweft::{Buffer, Command, Queue};

use crate::report::{Report, Timing, median, microseconds};
use crate::{baselines, kernels};

/// Submissions between waits, and how many such batches are timed. The baseline does the same.
const BATCH: usize = 200;
const BATCHES: usize = 51;
const LEN: usize = 1024;
const THREADS: usize = 8;

type Group = for<'a> fn(&'a mut Buffer<f32>, &'a Buffer<f32>, f32) -> Command<'a>;

pub fn run(queue: &Queue, report: &Report) -> Result<()> {
    let groups: [(u32, Group); 2] = [(1, kernels::axpy), (3, kernels::smooth)];
    for (stages, group) in groups.into_iter().filter(|(stages, _)| report.wants("resubmit", stages))
    {
        let (mut y, inputs) =
            (Buffer::zeroed(LEN), [1.0, 2.0, 3.0].map(|value| Buffer::from(vec![value; LEN])));
        let mut time = |variant: &str, vary: fn(usize) -> (usize, f32)| {
            let median_us = median(BATCHES, || {
                let submit = |(input, alpha): (usize, f32)| {
                    queue.submit(group(&mut y, &inputs[input], alpha)).map(drop)
                };
                let total = microseconds(|| Ok((0..BATCH).map(vary).try_for_each(submit)?))?;
                queue.wait()?;
                Ok(total / BATCH as f64)
            })?;
            anyhow::Ok(Timing::new(variant, median_us, None))
        };
        let mut timings = vec![
            time("warpweft", |_| (0, 0.5))?,
            time("new-scalars", |call| (0, call as f32))?,
            time("new-buffers", |call| (call % 3, 0.5))?,
        ];
        timings.push(Timing::new(
            format!("{THREADS}-threads"),
            from_many_threads(queue, group)?,
            None,
        ));
        timings.extend(baselines::run(report, "launch", "f32", stages, &[])?);
        report.print("resubmit", stages, &timings, 0.0)?;
    }
    Ok(())
}

/// Wall time per submission while several threads share the queue, each with buffers of its own.
fn from_many_threads(queue: &Queue, group: Group) -> Result<f64> {
    let together = Barrier::new(THREADS);
    let submit_batches = || {
        let (mut y, x) = (Buffer::zeroed(LEN), Buffer::zeroed(LEN));
        // A thread that fails goes on, since the others wait for it.
        let mut outcome = Ok(());
        let time = median(BATCHES, || {
            together.wait();
            let total = microseconds(|| {
                let submitted =
                    (0..BATCH).try_for_each(|_| queue.submit(group(&mut y, &x, 0.5)).map(drop));
                together.wait();
                outcome = outcome.clone().and(submitted);
                Ok(())
            })?;
            outcome = outcome.clone().and(queue.wait());
            Ok(total / (THREADS * BATCH) as f64)
        });
        outcome.map_err(Into::into).and(time)
    };
    std::thread::scope(|scope| {
        (1..THREADS).for_each(|_| _ = scope.spawn(submit_batches));
        submit_batches()
    })
}
