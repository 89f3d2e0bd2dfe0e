//! Plans the group as one kernel: which buffers stay in registers, and where the barriers go.
//!
//! A thread owns the same items in every stage, so only gathers and single tasks need a barrier.

use super::{BufferId, Node, Origin, Program, Shape, Stage, StageId, Step, Work};

/// More would spill, which is no better than memory.
const MOST_HELD: usize = 8;

pub struct Residence {
    /// Buffers whose own elements stay in registers.
    pub held: Vec<Held>,
    /// For each stage, whether a barrier comes before it.
    pub barrier_before: Vec<bool>,
    /// For each stage, whether its reduction doubles as a barrier.
    pub fenced: Vec<bool>,
}

pub struct Held {
    pub buffer: BufferId,
    /// Whether every write goes to memory as well, because others look there.
    pub write_through: bool,
}

pub fn plan(
    program: &Program,
    nodes: &[Node],
    stages: &[Stage],
) -> Result<Residence, &'static str> {
    if !nodes.iter().any(|node| matches!(node.work, Work::Loop { .. })) {
        return Err("the group has no loop");
    }
    if program
        .steps
        .iter()
        .filter_map(|step| step.range())
        .any(|range| !program.known_at_submit(range))
    {
        return Err("a range is computed on the device");
    }
    if program.steps.iter().any(Step::runs_alone) {
        return Err("a host task or a concurrent step needs a launch of its own");
    }
    let families = program.families();
    let held = choose_held(program, stages, &families);
    let mut residence = Residence {
        held,
        barrier_before: vec![false; stages.len()],
        fenced: vec![false; stages.len()],
    };
    let walk = Walk { program, stages, families };
    while let Err(remedy) = walk.nodes(nodes, &residence, &mut Vec::new()) {
        match remedy {
            Remedy::Fence(stage) => residence.fenced[stage] = true,
            Remedy::Barrier(stage) => residence.barrier_before[stage] = true,
        }
    }
    Ok(residence)
}

/// Picks whole families, since a swap trades registers too.
fn choose_held(program: &Program, stages: &[Stage], families: &[BufferId]) -> Vec<Held> {
    let movable = program.movable();
    let touched_whole = |family: BufferId, shape: fn(Shape) -> bool| {
        let accesses =
            program.steps.iter().filter(|step| shape(step.shape)).flat_map(|step| &step.accesses);
        accesses
            .filter(|access| !access.mode.is_own())
            .any(|access| families[access.buffer] == family)
    };
    let in_loops =
        stages.iter().filter(|stage| stage.loop_flag.is_some()).flat_map(|stage| &stage.columns);
    let mut held: Vec<Held> = Vec::new();
    for column in in_loops.filter(|column| column.load && program.is_written(column.buffer)) {
        let family = families[column.buffer];
        let named = |buffer: &BufferId| {
            matches!(program.buffers[*buffer].origin, Origin::Argument | Origin::Temporary)
        };
        let members: Vec<_> = (0..families.len())
            .filter(|buffer| families[*buffer] == family)
            .filter(named)
            .collect();
        if held.iter().any(|held| held.buffer == column.buffer)
            || held.len() + members.len() > MOST_HELD
            || touched_whole(family, |shape| shape == Shape::Task)
        {
            continue;
        }
        let write_through = movable[column.buffer] || touched_whole(family, |_| true);
        held.extend(members.into_iter().map(|buffer| Held { buffer, write_through }));
    }
    held
}

/// An access that no barrier has followed yet.
#[derive(Clone, Copy, PartialEq)]
struct Pending {
    family: BufferId,
    writes: bool,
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
    families: Vec<BufferId>,
}

impl Walk<'_> {
    /// Finds the first hazard between threads that `residence` leaves unordered.
    fn nodes(
        &self,
        nodes: &[Node],
        residence: &Residence,
        pending: &mut Vec<Pending>,
    ) -> Result<(), Remedy> {
        for node in nodes {
            match &node.work {
                Work::Stage(stage) => self.stage(*stage, residence, pending)?,
                Work::Loop { body, .. } => loop {
                    let mut at_bottom = pending.clone();
                    self.nodes(body, residence, &mut at_bottom)?;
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
        residence: &Residence,
        pending: &mut Vec<Pending>,
    ) -> Result<(), Remedy> {
        let stage = &self.stages[id];
        let steps = || stage.steps().map(|step| &self.program.steps[step]);
        if residence.barrier_before[id] {
            pending.clear();
        }
        let accesses =
            steps().filter(|step| step.range().is_some()).flat_map(|step| &step.accesses);
        let gathers =
            accesses.filter(|access| !access.mode.is_own()).map(|access| (access.buffer, false));
        let stores =
            stage.columns.iter().filter(|column| column.store).map(|column| (column.buffer, true));
        let new: Vec<_> = gathers
            .chain(stores)
            .map(|(buffer, writes)| Pending {
                family: self.families[buffer],
                writes,
                reduction: None,
            })
            .collect();
        let clashes = pending.iter().filter(|old| {
            new.iter().any(|new| new.family == old.family && new.writes != old.writes)
        });
        // `None` sorts first: if one clash needs a barrier, that barrier serves the rest.
        if let Some(reduction) = clashes.map(|old| old.reduction).min() {
            return Err(reduction.map_or(Remedy::Barrier(id), Remedy::Fence));
        }
        new.into_iter().for_each(|access| add(pending, access));
        // A task always runs between two barriers.
        if residence.fenced[id] || steps().any(|step| step.shape == Shape::Task) {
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
