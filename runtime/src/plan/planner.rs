//! Chooses a plan and its launch shapes, from the device's properties and the launch's sizes alone.
//!
//! Times are microseconds for one trip round each of the group's loops. The constants were measured
//! on an H100; `docs/performance.md` has the method.

use super::graph::{self, MOST_UNROLLED};
use super::layout::{Layout, Verdict};
use super::subject::Subject;
use super::{Plan, resident};
use crate::error::Result;
use crate::schedule::{Node, Work};

/// Of two that are expected to be equally fast, the earlier wins.
const PLANS: [[Plan; 3]; 2] = [RESIDENT_PLANS, [Plan::Bundled, Plan::Overlapped, Plan::Graph]];
const RESIDENT_PLANS: [Plan; 3] = [Plan::Block, Plan::Resident, Plan::Streaming];

/// What a resident kernel adds in the middle of a graph: its launch, and a first trip that finds nothing on the chip.
const CALLED_RESIDENT: f64 = 20.0;
/// The layout for a call inside a submission that has this plan.
pub fn choose_called(subject: &Subject, plan: Plan, may_reside: bool) -> Result<Layout> {
    subject.check()?;
    let graph = graph::lay_out(subject, plan);
    let trips = |node: &Node| match node.work {
        Work::Loop { control, .. } => {
            control.trips.and_then(|trips| subject.launch.size(trips)).unwrap_or(usize::MAX)
        }
        Work::Stage(_) => 1,
    };
    // A cached graph serves for any number of trips past this one.
    let trips =
        subject.launch.group.schedule.nodes.iter().map(trips).max().unwrap_or(1).min(MOST_UNROLLED);
    let resident = RESIDENT_PLANS
        .iter()
        .filter(|_| may_reside)
        .filter_map(|plan| consider(subject, *plan).ok());
    let resident = resident.map(|(layout, time)| (layout, time + CALLED_RESIDENT / trips as f64));
    Ok(resident.fold(graph, |best, next| if next.1 < best.1 { next } else { best }).0)
}

pub fn choose(subject: &Subject, forced: Option<Plan>) -> Result<Layout> {
    subject.check()?;
    let verdict = match forced {
        Some(plan) => consider(subject, plan),
        None => PLANS
            .into_iter()
            .flatten()
            .filter_map(|plan| consider(subject, plan).ok())
            .min_by(|first, second| first.1.total_cmp(&second.1))
            .ok_or_else(String::new),
    };
    verdict
        .map(|(layout, _)| layout)
        .map_err(|reason| forced.unwrap_or(Plan::Graph).refusal(subject.launch.name(), reason))
}

/// How each plan would run, or why it cannot.
pub fn describe(subject: &Subject) -> Vec<(Plan, Result<String, String>)> {
    let held = subject
        .launch
        .group
        .resident
        .as_ref()
        .map(|resident| resident.held.join(", "))
        .unwrap_or_default();
    let describe = |(layout, time): (Layout, f64)| {
        let registers = if matches!(layout, Layout::Resident { turns: 1.., .. }) && !held.is_empty()
        {
            format!(", {held} in registers")
        } else {
            String::new()
        };
        match time.is_finite() {
            true => format!("{layout}{registers}; about {time:.1} µs a trip"),
            false => format!(
                "{layout}{registers}; passed over, since it would queue up work of unknown length"
            ),
        }
    };
    PLANS.into_iter().flatten().map(|plan| (plan, consider(subject, plan).map(describe))).collect()
}

fn consider(subject: &Subject, plan: Plan) -> Verdict {
    match plan {
        Plan::Graph | Plan::Overlapped | Plan::Bundled => graph::consider(subject, plan),
        Plan::Block | Plan::Resident | Plan::Streaming => resident::consider(subject, plan),
        Plan::Serial | Plan::Team | Plan::Adaptive => Err("it is for the CPU".into()),
    }
}
