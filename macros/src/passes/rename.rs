//! Buffers whose memory changes hands: by `swap`, or because a stage writes a shadow of a buffer
//! that it gathers from.

use super::fuse::Unit;
use crate::ir::{
    Access, Action, BufferId, Guard, Mode, Origin, Passes, Place, Program, Shape, Step, StepId,
};

/// Whether a stage with the items of `like`, inside a loop made of the `enclosing` steps, may rename `buffer`.
pub fn allowed(
    program: &Program,
    passes: Passes,
    enclosing: Option<&[StepId]>,
    buffer: BufferId,
    like: &Step,
) -> Result<(), String> {
    let refuse = |reason| {
        Err(format!(
            "`{}` is gathered and then written, and {reason}",
            program.buffers[buffer].name
        ))
    };
    let (Some(enclosing), Some(range)) = (enclosing, like.range()) else {
        return refuse("renaming pays only in a loop");
    };
    if !passes.renaming {
        return refuse("renaming is switched off");
    }
    if program.part(buffer).is_some() {
        return refuse("it is part of another buffer");
    }
    // A call is given its addresses at submit.
    let families = program.families();
    if is_passed(program, &families, buffer)
        && (program.movable()[buffer] && program.with_origin(Origin::Shadow(buffer)).is_none()
            || !program.is_decided_at_submit(like))
    {
        return refuse("a called group or a foreign step must know where it is");
    }
    // Elements past the range are copied to the shadow once, before the loop.
    let mut steps = enclosing.iter().map(|step| &program.steps[*step]);
    let rest_is_constant = program.has_fixed_items(like)
        && steps.all(|step| {
            let mut writes = step
                .accesses
                .iter()
                .filter(|access| access.mode.writes() && program.overlap(access.buffer, buffer));
            writes.all(|write| {
                write.buffer == buffer && write.mode.is_own() && program.have_same_items(step, like)
            })
        });
    match range == program.buffers[buffer].len || rest_is_constant {
        true => Ok(()),
        false => refuse("its elements past the range may change too"),
    }
}

/// Whether a call or a foreign step is given any buffer that `buffer` can trade memory with.
fn is_passed(program: &Program, families: &[BufferId], buffer: BufferId) -> bool {
    let mut passed = program
        .steps
        .iter()
        .filter(|step| step.is_bound_at_submit())
        .flat_map(|step| &step.accesses);
    passed.any(|access| families[access.buffer] == families[buffer])
}

/// The families of two buffers that only swaps and `renamings` decided at submit ever trade.
pub fn pairs(program: &Program, renamings: &[(BufferId, StepId)]) -> Vec<[BufferId; 2]> {
    let (families, movable) = (program.families(), program.movable());
    let swaps = program.steps.iter().filter(|step| step.action == Action::Swap);
    let trades = swaps.map(|step| (step.accesses[0].buffer, step));
    let trades =
        trades.chain(renamings.iter().map(|(buffer, step)| (*buffer, &program.steps[*step])));
    let on_device: Vec<_> = trades
        .filter(|(_, step)| !program.is_decided_at_submit(step))
        .map(|(buffer, _)| families[buffer])
        .collect();
    let pair = |family: BufferId| {
        let members = (0..families.len()).filter(|id| families[*id] == family && movable[*id]);
        members.collect::<Vec<_>>().try_into().ok()
    };
    (0..families.len()).filter(|family| !on_device.contains(family)).filter_map(pair).collect()
}

/// Makes swaps move elements wherever a call could not otherwise be told a buffer's address.
pub fn pin_passed(program: &mut Program) {
    let (families, pairs) = (program.families(), pairs(program, &[]));
    for id in 0..program.steps.len() {
        let (Action::Swap, &[first, second]) =
            (program.steps[id].action, &program.steps[id].accesses[..])
        else {
            continue;
        };
        if is_passed(program, &families, first.buffer)
            && !pairs.iter().any(|pair| pair.contains(&first.buffer))
        {
            let step = &mut program.steps[id];
            (step.shape, step.action) =
                (Shape::Parallel(program.buffers[first.buffer].len), Action::Exchange);
            step.accesses =
                [first, second].map(|access| Access { mode: Mode::UpdateOwn, ..access }).into();
        }
    }
}

/// Makes shadows for what `unit` renames, and returns the steps that must run before it.
pub fn prepare(program: &mut Program, unit: &Unit, notes: &mut Vec<String>) -> Vec<StepId> {
    let mut renamed: Vec<_> = unit.renamings().into_iter().map(|(buffer, _)| buffer).collect();
    renamed.sort_unstable();
    renamed.dedup();
    let mut copies = Vec::new();
    for buffer in renamed {
        let (name, len) = (program.buffers[buffer].name.clone(), program.buffers[buffer].len);
        let shadow = program.with_origin(Origin::Shadow(buffer)).unwrap_or_else(|| {
            notes.push(format!("`{name}` is renamed: a stage gathers from it while writing a second buffer, and the two trade places"));
            program.add_like(format!("{name}'"), buffer, Origin::Shadow(buffer))
        });
        let mut steps = unit.steps().into_iter().map(|step| &program.steps[step]);
        let writes = |step: &&Step| {
            step.accesses.iter().any(|access| access.buffer == buffer && access.mode.writes())
        };
        let Some((line, range)) =
            steps.find(writes).and_then(|step| Some((step.line, step.range()?)))
        else {
            continue;
        };
        // A loop that writes over other ranges too renames only over the whole buffer.
        if range != len && program.known_at_submit(range) {
            let uncovered = program.add_scalar(format!("uncovered length of {name}"), Place::Host);
            let measure = Step::new("measure", line, Shape::Scalar, Action::Uncovered);
            program.prelude.push(Step {
                reads: vec![range, len],
                writes: Some(uncovered),
                ..measure
            });
            let mut copy = Step::new(
                format!("copy {name} to its shadow"),
                line,
                Shape::Parallel(uncovered),
                Action::Copy,
            );
            // A temporary and its shadow have memory only where it is declared.
            let declares =
                |step: &&Step| step.action == Action::Zero && step.accesses[0].buffer == buffer;
            if let Some(declaration) = program.steps.iter().find(declares) {
                (copy.guards, copy.presumes) =
                    (declaration.guards.clone(), declaration.presumes.clone());
            }
            copies.push(
                program.add_step(
                    copy.access(buffer, Mode::ReadOwn).access(shadow, Mode::OverwriteOwn),
                ),
            );
        }
    }
    copies
}

/// The steps that end the group by moving each argument's elements back to its own memory.
pub fn settle(program: &mut Program) -> Vec<StepId> {
    let (families, movable) = (program.families(), program.movable());
    let mut strays: Vec<_> = (0..families.len())
        .filter(|id| movable[*id] && program.buffers[*id].origin == Origin::Argument)
        .collect();
    strays.sort_by_key(|buffer| families[*buffer]);
    let line = program.steps.iter().map(|step| step.line).max().unwrap_or_default();
    let mut steps = Vec::new();
    for family in strays.chunk_by(|first, second| families[*first] == families[*second]) {
        let (name, len) = (program.buffers[family[0]].name.clone(), program.buffers[family[0]].len);
        let moved = program.add_scalar(format!("{name} moved"), Place::Device);
        let mut test = Step {
            writes: Some(moved),
            ..Step::new(format!("see if {name} moved"), line, Shape::Scalar, Action::Moved)
        };
        let mut copy =
            Step::new(format!("move {name} back"), line, Shape::Parallel(len), Action::Copy);
        copy.guards.push(Guard { flag: moved, wanted: true });
        for buffer in family {
            test = test.access(*buffer, Mode::Gather);
            copy = copy.access(*buffer, Mode::ReadOwn);
        }
        for buffer in family {
            let home = program.add_like(
                program.buffers[*buffer].name.clone(),
                *buffer,
                Origin::Home(*buffer),
            );
            copy = copy.access(home, Mode::OverwriteOwn);
        }
        steps.extend([program.add_step(test), program.add_step(copy)]);
    }
    steps
}
