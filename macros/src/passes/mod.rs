//! From a program to its schedule.
//!
//! [`schedule`] fuses steps into stages, renames buffers where that lets more fuse, orders the stages,
//! decides which elements reach memory, and plans the resident kernel.

mod barriers;
mod columns;
mod fuse;
mod lives;
mod order;
mod rename;
mod resident;
#[cfg(test)]
mod tests;

use crate::ir::{Action, BufferId, Control, Hazard, Item, Passes, Program, StepId};
pub use columns::Column;
pub use lives::Tenant;
pub use resident::{Held, Residence};

pub type StageId = usize;

/// Steps that run as one kernel: `parallel` for each item, and then `serial` on one thread.
#[derive(Default)]
pub struct Stage {
    pub parallel: Vec<StepId>,
    pub serial: Vec<StepId>,
    /// Buffers that the stage gathers from while it writes their shadows. The two then trade places.
    pub renamed: Vec<BufferId>,
    pub columns: Vec<Column>,
    /// If the stage has a loop that might never end, so many of its parallel steps first run for each
    /// item and store nothing. A panic in them then comes before that loop.
    pub dry_runs: Vec<usize>,
    /// The innermost loop around the stage.
    pub control: Option<Control>,
}

pub struct Node {
    pub work: Work,
    /// Transitively reduced, and always from earlier nodes of the same list.
    pub after: Vec<Edge>,
    /// Further nodes, which might reject data that this one would never end on.
    pub checked_by: Vec<usize>,
}

pub enum Work {
    Stage(StageId),
    Loop { control: Control, body: Vec<Node> },
}

pub struct Edge {
    pub from: usize,
    pub hazards: Vec<Hazard>,
}

pub struct Schedule {
    pub program: Program,
    pub stages: Vec<Stage>,
    pub nodes: Vec<Node>,
    /// Whether each buffer needs memory.
    pub stored: Vec<bool>,
    /// The region of memory that each temporary has, unless the group is one kernel.
    pub regions: std::collections::HashMap<Tenant, usize>,
    /// The resident kernel, or why there is none.
    pub residence: Result<Residence, &'static str>,
    /// What the passes did and did not do, for `explain`.
    pub notes: Vec<String>,
}

impl Stage {
    pub fn steps(&self) -> impl Iterator<Item = StepId> {
        self.parallel.iter().chain(&self.serial).copied()
    }
}

pub fn schedule(source: Program, passes: Passes) -> Schedule {
    let (mut program, mut notes, mut stages) = (source.clone(), Vec::new(), Vec::new());
    let units = fuse::fuse(&mut program, passes, &mut notes);
    let nodes = order::order(&program, units, None, &mut stages);
    let mut stored = columns::choose(&program, &nodes, &mut stages, passes.elision);
    // A stage that only zeroes what nothing reads would be a launch for nothing.
    let is_idle = |stage: &&Stage| {
        stage.parallel.iter().all(|step| program.steps[*step].action == Action::Zero)
            && stage.columns.iter().all(|column| !column.store)
    };
    let idle: Vec<_> =
        stages.iter().filter(is_idle).flat_map(|stage| stage.parallel.clone()).collect();
    if !idle.is_empty() {
        return schedule(Program { body: Item::without(&source.body, &idle), ..source }, passes);
    }
    for (buffer, _) in program.buffers.iter().zip(&stored).filter(|(_, stored)| !**stored) {
        notes.push(format!("`{}` never reaches memory", buffer.name));
    }
    let regions = lives::regions(&program, &nodes, &stages, &stored);
    let residence = match passes.residence {
        true => resident::plan(&mut program, &nodes, &stages),
        false => Err("the pass is switched off"),
    };
    stored.resize(program.buffers.len(), true);
    Schedule { program, stages, nodes, stored, regions, residence, notes }
}
