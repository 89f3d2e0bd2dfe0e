//! Plans the group as one kernel: which buffers stay in registers, and where the barriers go.

use super::barriers::Barriers;
use super::{Node, Stage, Work};
use crate::ir::{Action, BufferId, Mode, Origin, Program, Shape, Step};

/// The time to compile a resident kernel grows with the square of its stages.
const MOST_STAGES: usize = 48;

/// More would spill, which is no better than memory.
const MOST_HELD: usize = 8;

pub struct Residence {
    /// Buffers whose own elements stay in registers.
    pub held: Vec<Held>,
    pub barriers: Barriers,
}

pub struct Held {
    pub buffer: BufferId,
    /// Whether every write goes to memory as well, because others look there.
    pub write_through: bool,
}

/// Adds a spare for each temporary that needs fewer barriers with one.
pub fn plan(
    program: &mut Program,
    nodes: &[Node],
    stages: &[Stage],
) -> Result<Residence, &'static str> {
    if !nodes.iter().any(|node| matches!(node.work, Work::Loop { .. })) {
        return Err("the group has no loop");
    }
    if stages.len() > MOST_STAGES {
        return Err("the group has too many stages to compile as one kernel");
    }
    if program
        .steps
        .iter()
        .filter_map(|step| step.range())
        .any(|range| !program.known_at_submit(range))
    {
        return Err("a range is computed on the device");
    }
    let is_light = |step: &Step| matches!(step.action, Action::Team { shares: false, .. });
    if program.steps.iter().any(|step| step.runs_alone() && !is_light(step)) {
        return Err(
            "a call, a scan, shared memory, or a host, foreign or concurrent step needs a launch of its own",
        );
    }
    let held = choose_held(program, stages, &program.families());
    let (mut barriers, mut alternated, movable) =
        (Barriers::place(program, nodes, stages, &[]), Vec::new(), program.movable());
    for buffer in (0..movable.len())
        .filter(|buffer| can_alternate(program, stages, *buffer, movable[*buffer]))
    {
        let with_spare =
            Barriers::place(program, nodes, stages, &[&alternated[..], &[buffer]].concat());
        if with_spare.repeated(stages) < barriers.repeated(stages) {
            barriers = with_spare;
            alternated.push(buffer);
        }
    }
    for buffer in alternated {
        program.add_like(program.buffers[buffer].name.clone(), buffer, Origin::Spare(buffer));
    }
    Ok(Residence { held, barriers })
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
        stages.iter().filter(|stage| stage.control.is_some()).flat_map(|stage| &stage.columns);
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
            || members.iter().any(|member| !has_one_owner(program, *member))
        {
            continue;
        }
        let write_through = movable[column.buffer] || touched_whole(family, |_| true);
        held.extend(members.into_iter().map(|buffer| Held { buffer, write_through }));
    }
    held
}

/// Whether no item but the `k`th ever owns or writes the element at offset `k`.
fn has_one_owner(program: &Program, buffer: BufferId) -> bool {
    let keeps_to_that = |step: &Step| {
        let mut accesses = step.accesses.iter().filter(|access| access.buffer == buffer);
        accesses.all(|access| {
            access.mode != Mode::Scatter
                && !(access.mode.is_own()
                    && (step.is_team() || program.sparse_space(step).is_some()))
        })
    };
    !program.is_split(buffer) && program.steps.iter().all(keeps_to_that)
}

/// Whether every store to the buffer writes all of it, so that it could as well write a spare.
fn can_alternate(program: &Program, stages: &[Stage], buffer: BufferId, is_movable: bool) -> bool {
    let stores =
        |stage: &&Stage| stage.columns.iter().any(|column| column.buffer == buffer && column.store);
    let covers = |stage: &Stage| {
        program.steps[stage.parallel[0]].range() == Some(program.buffers[buffer].len)
    };
    let is_gathered = program
        .steps
        .iter()
        .flat_map(|step| &step.accesses)
        .any(|access| access.buffer == buffer && !access.mode.is_own());
    program.buffers[buffer].origin == Origin::Temporary
        && is_gathered
        && !is_movable
        && has_one_owner(program, buffer)
        && stages.iter().filter(stores).all(covers)
}
