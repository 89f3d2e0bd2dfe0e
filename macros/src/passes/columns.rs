//! Decides which own elements a stage loads and stores. A temporary is stored only if a later
//! stage may read it, and one that is never stored needs no memory.

use super::{Node, Stage, Work};
use crate::ir::{Action, BufferId, Guard, Origin, Program, Step};

/// A buffer that a stage touches at each item's own element.
#[derive(Clone, Copy)]
pub struct Column {
    pub buffer: BufferId,
    pub load: bool,
    pub written: bool,
    pub store: bool,
}

/// Fills in each stage's columns, and returns whether each buffer needs memory.
pub fn choose(program: &Program, nodes: &[Node], stages: &mut [Stage], elide: bool) -> Vec<bool> {
    let optional = |buffer: BufferId| {
        elide && program.buffers[buffer].origin == Origin::Temporary && !program.is_split(buffer)
    };
    for stage in stages.iter_mut() {
        let accesses = stage.parallel.iter().flat_map(|step| &program.steps[*step].accesses);
        for access in accesses.filter(|access| access.mode.is_own()) {
            let buffer = access.buffer;
            let index =
                stage.columns.iter().position(|column| column.buffer == buffer).unwrap_or_else(
                    || {
                        stage.columns.push(Column {
                            buffer,
                            load: access.mode.reads(),
                            written: false,
                            store: false,
                        });
                        stage.columns.len() - 1
                    },
                );
            let column = &mut stage.columns[index];
            column.written |= access.mode.writes();
            column.store = column.written && (!optional(buffer) || stage.renamed.contains(&buffer));
        }
    }
    Readers::default().walk_back(program, nodes, stages);

    let mut stored: Vec<_> = (0..program.buffers.len()).map(|buffer| !optional(buffer)).collect();
    let columns = stages.iter().flat_map(|stage| &stage.columns);
    let moved = columns.filter(|column| column.load || column.store).map(|column| column.buffer);
    let accesses = program.steps.iter().flat_map(|step| &step.accesses);
    let whole = accesses.filter(|access| !access.mode.is_own()).map(|access| access.buffer);
    moved.chain(whole).for_each(|buffer| stored[buffer] = true);
    stored
}

/// The reads still to come, each with guards that are sure to hold if it happens.
#[derive(Clone, Default)]
struct Readers(Vec<(BufferId, Vec<Guard>)>);

impl Readers {
    fn add(&mut self, buffer: BufferId, guards: &[Guard]) -> bool {
        let new = !self.0.iter().any(|(read, under)| *read == buffer && under == guards);
        self.0.extend(new.then(|| (buffer, guards.to_vec())));
        new
    }

    fn add_whole(&mut self, step: &Step) {
        for access in step.accesses.iter().filter(|access| !access.mode.is_own()) {
            self.add(access.buffer, &step.guards);
        }
    }

    fn walk_back(&mut self, program: &Program, nodes: &[Node], stages: &mut [Stage]) {
        for node in nodes.iter().rev() {
            match &node.work {
                Work::Stage(stage) => self.pass_stage(program, &mut stages[*stage]),
                Work::Loop { body, .. } => loop {
                    let mut at_top = self.clone();
                    at_top.walk_back(program, body, stages);
                    let added =
                        at_top.0.iter().filter(|(buffer, guards)| self.add(*buffer, guards));
                    if added.count() == 0 {
                        break;
                    }
                },
            }
        }
    }

    fn pass_stage(&mut self, program: &Program, stage: &mut Stage) {
        let parallel: Vec<_> = stage.parallel.iter().map(|step| &program.steps[*step]).collect();
        let serial = stage.serial.iter().rev().map(|step| &program.steps[*step]);
        for step in serial {
            // A flag's later value says nothing of its earlier one.
            self.0
                .iter_mut()
                .for_each(|(_, guards)| guards.retain(|guard| Some(guard.flag) != step.writes));
            self.add_whole(step);
        }
        for column in &mut stage.columns {
            let (buffer, guards) = (column.buffer, &parallel[0].guards);
            column.store |= column.written && self.0.iter().any(|(read, _)| *read == buffer);
            if column.load {
                self.add(buffer, guards);
            } else if parallel
                .iter()
                .any(|step| step.action == Action::Zero && step.accesses[0].buffer == buffer)
            {
                self.0.retain(|(read, _)| *read != buffer);
            } else if parallel[0].range() == Some(program.buffers[buffer].len) {
                self.0.retain(|(read, under)| {
                    *read != buffer || !guards.iter().all(|guard| under.contains(guard))
                });
            }
        }
        parallel.into_iter().for_each(|step| self.add_whole(step));
    }
}
