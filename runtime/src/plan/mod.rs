//! The ways in which a device can run a schedule, and the choice among a GPU's.
//!
//! Planning calls no driver. A launch, a [`model`] of the GPU and what is known of its kernels go in.
//! The `planner` asks `graph` and `resident` for the `layout` and the time of each plan. An
//! [`outline`] then lists the kernels and loops of the best, for the back end to make a graph of.

pub mod arguments;
pub mod frame;
mod graph;
pub mod grids;
mod layout;
pub mod model;
pub mod op;
pub mod outline;
mod planner;
mod resident;
mod subject;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::fmt::{self, Display};
use std::str::FromStr;

use crate::error::{Error, Refusal, Result};
use crate::launch::Launch;
use crate::schedule::Schedule;
pub use graph::MOST_UNROLLED;
pub use outline::explain;

/// A way to run a group. Every plan gives the same result, up to the order of a floating-point sum.
///
/// The queue picks one for each device and size; [`Command::plan`](crate::Command::plan) forces one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plan {
    /// GPU: a kernel for each stage, and a WHILE node for each long loop.
    Graph,
    /// GPU: like `Graph`, but each kernel starts loading while the one before it drains. Needs sm_90.
    Overlapped,
    /// GPU: like `Overlapped`, or before sm_90 `Graph`, but each run of small stages is one kernel,
    /// and a called group may be resident.
    Bundled,
    /// GPU: the whole group as one cooperative kernel, with its data kept on the chip.
    Resident,
    /// GPU: like `Resident`, in a single block.
    Block,
    /// GPU: like `Resident`, for data too large for the chip, which each stage reads from memory.
    Streaming,
    /// CPU: everything on one thread.
    Serial,
    /// CPU: every stage shared among all the threads, however small.
    Team,
    /// CPU: each stage on as many threads as its measured time repays.
    Adaptive,
}

impl Plan {
    /// Every plan.
    pub const ALL: [Self; 9] = [
        Self::Graph,
        Self::Overlapped,
        Self::Bundled,
        Self::Resident,
        Self::Block,
        Self::Streaming,
        Self::Serial,
        Self::Team,
        Self::Adaptive,
    ];

    pub(crate) fn refusal(self, group: &'static str, reason: impl Display) -> Error {
        Refusal::Plan { group, plan: self.to_string(), reason: reason.to_string() }.into()
    }
}

impl Display for Plan {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Plan {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let names = Self::ALL.map(|plan| plan.to_string());
        let position = names.iter().position(|known| known.eq_ignore_ascii_case(name.trim()));
        position
            .map(|position| Self::ALL[position])
            .ok_or_else(|| Refusal::UnknownPlan { name: name.into(), known: names.into() }.into())
    }
}

/// What [`Queue::explain`](crate::Queue::explain) found. It prints as a report.
#[derive(Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// What was fused and renamed, and why not.
    pub schedule: &'static Schedule,
    /// The plan that a submission would use.
    pub chosen: Plan,
    /// Each of the device's plans: how it would run, or why it cannot.
    pub plans: Vec<(Plan, Result<String, String>)>,
    /// Each group that it calls, directly or not, with its number of calls. The trips of a loop round
    /// a call do not count.
    pub called: Vec<(&'static Schedule, usize)>,
    /// On a GPU, the graph that the chosen plan makes of it and of those calls.
    pub whole: Option<Whole>,
}

/// What is in a submission's graph, the bodies of its loops included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Whole {
    /// The kernels that run one stage.
    pub stages: usize,
    /// The kernels that run several small stages.
    pub bundles: usize,
    /// The stages inside those.
    pub bundled_stages: usize,
    /// The kernels that run a whole group.
    pub resident: usize,
    /// The loops that are not unrolled.
    pub loops: usize,
}

impl Explanation {
    pub(crate) fn new(
        launch: &Launch,
        chosen: Plan,
        plans: Vec<(Plan, Result<String, String>)>,
    ) -> Self {
        let mut called: Vec<(&Schedule, usize)> = Vec::new();
        let Ok(()) = launch.try_each::<Infallible>(&mut |each| {
            let schedule = each.group.schedule;
            match called.iter_mut().find(|(known, _)| std::ptr::eq(*known, schedule)) {
                _ if each.number == 0 => {}
                Some((_, calls)) => *calls += 1,
                None => called.push((schedule, 1)),
            }
            Ok(())
        });
        Self { schedule: launch.group.schedule, chosen, plans, called, whole: None }
    }
}

impl Display for Explanation {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schedule.fmt(to)?;
        for (schedule, calls) in &self.called {
            write!(to, "{calls} × {schedule}")?;
        }
        self.plans.iter().try_for_each(|(plan, verdict)| match verdict {
            Ok(how) if *plan == self.chosen => writeln!(to, "plan {plan} (chosen): {how}"),
            Ok(how) => writeln!(to, "plan {plan}: {how}"),
            Err(why) => writeln!(to, "plan {plan} (not possible): {why}"),
        })?;
        let Some(Whole { stages, bundles, bundled_stages, resident, loops }) = self.whole else {
            return Ok(());
        };
        writeln!(
            to,
            "the whole graph: {stages} kernels of one stage, {bundles} bundles of {bundled_stages} stages in all, {resident} resident kernels, {loops} loops"
        )
    }
}
