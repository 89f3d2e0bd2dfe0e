//! The plans with a kernel for each stage: `Graph`, `Overlapped` and `Bundled`.

use super::layout::{GraphLayout, Layout, Verdict};
use super::model::Feature;
use super::subject::Subject;
use super::{Plan, grids};
use crate::group::Kind;
use crate::schedule::Work;

/// From the end of one kernel to the end of a trivial next one.
const KERNEL: f64 = 3.2;
const OVERLAPPED_KERNEL: f64 = 2.6;
/// How much of either is for a join, in which the kernel's blocks count themselves.
const JOIN: f64 = 1.4;
/// How long a trip round a WHILE node should last, so that the node's own cost is small.
const WHILE_TRIP: f64 = 400.0;
/// The most kernel nodes that unrolling may turn a loop into.
pub const MOST_UNROLLED: usize = 64;

pub fn consider(subject: &Subject, plan: Plan) -> Verdict {
    match plan {
        Plan::Overlapped => subject.model.features.require(Feature::Programmatic)?,
        Plan::Bundled if subject.bundle().is_none() => {
            return Err("no two stages could share a kernel".into());
        }
        _ => {}
    }
    Ok(lay_out(subject, plan))
}

pub fn lay_out(subject: &Subject, plan: Plan) -> (Layout, f64) {
    let (group, model) = (subject.launch.group, subject.model);
    let overlapped = plan != Plan::Graph && model.features.has(Feature::Programmatic);
    let stages = group.kernels.iter().enumerate().map(|(stage, kernel)| {
        subject
            .compiled(stage)
            .map(|compiled| (compiled, grids::of_stage(subject, kernel, &compiled)))
    });
    let stages = stages.collect();
    let each = if overlapped { OVERLAPPED_KERNEL } else { KERNEL };
    let loops = group.schedule.nodes.iter().filter(|node| matches!(node.work, Work::Loop { .. }));
    let launching = loops.flat_map(|node| &group.kernels[node.stages()]).map(|kernel| {
        if matches!(kernel.kind, Kind::Parallel { joins: false, .. }) { each - JOIN } else { each }
    });
    let time = launching.reduce(|sum, next| sum + next).unwrap_or(each)
        + subject.bytes / subject.bandwidth();
    let copies = ((WHILE_TRIP / time) as usize).clamp(2, MOST_UNROLLED).next_power_of_two();
    let (alternate, bundled) =
        (subject.bytes > model.cache_bytes as f64 / 4.0, plan == Plan::Bundled);
    (Layout::Graph(GraphLayout { overlapped, bundled, stages, copies, alternate }), time)
}
