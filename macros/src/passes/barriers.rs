//! Where a resident kernel's threads must wait for each other.
//!
//! A thread has the same items in every stage, so a barrier is needed only where an element may pass
//! from one item to another.

use super::{Node, Stage, StageId, Work};
use crate::ir::{BufferId, Owners, Program, Shape};

pub struct Barriers {
    /// For each stage, whether a barrier comes before it.
    pub before: Vec<bool>,
    /// For each stage, whether its reduction doubles as a barrier.
    pub fenced: Vec<bool>,
}

impl Barriers {
    /// Each stage that stores a buffer of `alternated` writes a spare, which then takes its place.
    pub fn place(
        program: &Program,
        nodes: &[Node],
        stages: &[Stage],
        alternated: &[BufferId],
    ) -> Self {
        let mut barriers =
            Self { before: vec![false; stages.len()], fenced: vec![false; stages.len()] };
        let walk = Walk { program, stages, alternated, families: program.families() };
        while let Err(remedy) = walk.nodes(nodes, &barriers, &mut Vec::new()) {
            match remedy {
                Remedy::Fence(stage) => barriers.fenced[stage] = true,
                Remedy::Barrier(stage) => barriers.before[stage] = true,
            }
        }
        barriers
    }

    /// How many of them are inside loops.
    pub fn repeated(&self, stages: &[Stage]) -> usize {
        let looped = (0..stages.len()).filter(|stage| stages[*stage].control.is_some());
        looped.map(|stage| usize::from(self.before[stage]) + usize::from(self.fenced[stage])).sum()
    }
}

/// An access that no barrier has followed yet.
#[derive(Clone, Copy, PartialEq)]
struct Pending {
    family: BufferId,
    writes: bool,
    /// For an own access, unless they vary.
    owners: Option<Owners>,
    /// Whether a write may now hit the memory that it used. An alternated buffer's next write goes
    /// to the spare, and only the one after that comes back.
    is_exposed: bool,
    /// The latest reduction since, which could be made to order it.
    reduction: Option<StageId>,
}

enum Remedy {
    Fence(StageId),
    Barrier(StageId),
}

struct Walk<'a> {
    program: &'a Program,
    stages: &'a [Stage],
    alternated: &'a [BufferId],
    families: Vec<BufferId>,
}

impl Walk<'_> {
    /// Finds the first hazard between threads that `barriers` leave unordered.
    fn nodes(
        &self,
        nodes: &[Node],
        barriers: &Barriers,
        pending: &mut Vec<Pending>,
    ) -> Result<(), Remedy> {
        for node in nodes {
            match &node.work {
                Work::Stage(stage) => self.stage(*stage, barriers, pending)?,
                Work::Loop { body, .. } => loop {
                    let mut at_bottom = pending.clone();
                    self.nodes(body, barriers, &mut at_bottom)?;
                    let before = pending.len();
                    at_bottom.into_iter().for_each(|access| add(pending, access));
                    if pending.len() == before {
                        break;
                    }
                },
            }
        }
        Ok(())
    }

    fn stage(
        &self,
        id: StageId,
        barriers: &Barriers,
        pending: &mut Vec<Pending>,
    ) -> Result<(), Remedy> {
        let stage = &self.stages[id];
        let steps = || stage.steps().map(|step| &self.program.steps[step]);
        if barriers.before[id] {
            pending.clear();
        }
        let access = |buffer: BufferId, writes: bool, owners| Pending {
            family: self.families[buffer],
            writes,
            owners,
            is_exposed: writes || !self.alternated.contains(&buffer),
            reduction: None,
        };
        let accesses =
            steps().filter(|step| step.range().is_some()).flat_map(|step| &step.accesses);
        let strays = accesses
            .filter(|used| !used.mode.is_own())
            .map(|used| access(used.buffer, used.mode.writes(), None));
        let own = stage.columns.iter().filter(|column| column.load || column.store).map(|column| {
            let first = &self.program.steps[stage.parallel[0]];
            access(column.buffer, column.store, self.program.owners(first, column.buffer))
        });
        let new: Vec<_> = strays.chain(own).collect();

        let meets = |old: &Pending| {
            new.iter().any(|new| {
                new.family == old.family
                    && (new.writes || old.writes)
                    && (new.owners.is_none() || new.owners != old.owners)
            })
        };
        // `None` sorts first: if one clash needs a barrier, that barrier serves the rest.
        if let Some(reduction) =
            pending.iter().filter(|old| old.is_exposed && meets(old)).map(|old| old.reduction).min()
        {
            return Err(reduction.map_or(Remedy::Barrier(id), Remedy::Fence));
        }
        pending.iter_mut().for_each(|old| old.is_exposed |= meets(old));
        new.iter().for_each(|access| add(pending, *access));
        // A task always runs between two barriers.
        if barriers.fenced[id] || steps().any(|step| step.shape == Shape::Task) {
            pending.clear();
        } else if steps().any(|step| step.is_reduction()) {
            pending.iter_mut().for_each(|access| access.reduction = Some(id));
        }
        Ok(())
    }
}

fn add(pending: &mut Vec<Pending>, access: Pending) {
    if !pending.contains(&access) {
        pending.push(access);
    }
}
