//! Times Warpweft under the plan that it chooses, and with `--plans` under every other.

use anyhow::Result;
use warpweft::{Buffer, Command, Error, Plan, Pod, Queue};

use crate::report::{Report, Timing};

/// `measure` gives the median time under a plan, and a checksum.
pub fn time(
    queue: &Queue,
    report: &Report,
    mut measure: impl FnMut(Option<Plan>) -> Result<(f64, f64)>,
) -> Result<Vec<Timing>> {
    let forced = Plan::ALL.into_iter().filter(|_| report.options.plans).map(Some);
    let is_refusal =
        |error: &anyhow::Error| matches!(error.downcast_ref(), Some(Error::Unsupported(_)));
    let mut timings = Vec::new();
    for plan in [None].into_iter().chain(forced) {
        queue.device().trim();
        let (median_us, checksum) = match measure(plan) {
            Err(error) if plan.is_some() && is_refusal(&error) => continue,
            outcome => outcome?,
        };
        timings.push(Timing {
            variant: plan.map_or("warpweft".into(), |plan| format!("plan-{plan}")),
            median_us,
            checksum: Some(checksum),
            bytes: Some(queue.device().memory_in_use()),
        });
    }
    Ok(timings)
}

pub fn zero<T: Pod + Send + Sync, Shape>(
    queue: &Queue,
    buffer: &mut Buffer<T, Shape>,
) -> Result<()> {
    Ok(queue.submit(Command::fill(buffer, T::zeroed()))?.wait()?)
}
