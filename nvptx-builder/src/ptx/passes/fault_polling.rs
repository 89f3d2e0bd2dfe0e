//! Makes each loop that might never end look now and then for a fault, and leave if there is one.

use std::collections::{BTreeSet, HashSet};

use warpweft_device::abi::notes::NoteKind;

use crate::ptx::analysis::{Definitions, Loop, can_return};
use crate::ptx::ir::{
    BlockId, Class, Code, Function, Instruction, Mnemonic, Op, Operand, Value, ptx,
};

/// More than any loop makes that formats a panic's message, which runs when there is a fault.
const TRIPS_PER_LOOK: u32 = 1 << 14;

pub fn poll_open_loops(function: &mut Function) {
    let (definitions, finishing) = (Definitions::of(function), can_return(function));
    // The device library's own loops end by themselves, or already look.
    let is_the_library_s = |it: &Instruction| {
        it.is_note(NoteKind::Item) || it.is_note(NoteKind::GroupLoop) || it.is(Mnemonic::VoteAll)
    };
    let mut loops = Loop::all(function);
    loops.retain(|found| {
        !found.instructions(function).any(is_the_library_s)
            && !is_counted(function, found, &definitions, &finishing)
    });
    if loops.is_empty() {
        return;
    }
    let (predecessors, mut counters) = (function.predecessors(), Vec::new());
    for found in &loops {
        let trips = function.new_value(Class::Bits32);
        for from in predecessors[found.header].iter().filter(|it| !found.blocks.contains(it)) {
            Code::at_end(function, *from).copy(trips, 0);
        }
        counters.push(trips);
    }
    for (found, trips) in loops.iter().zip(counters) {
        function.replace_code(found.header, |code, old| {
            poll(code, trips);
            old.into_iter().for_each(|instruction| code.push(instruction));
        });
    }
    function.restore_ssa();
}

fn poll(code: &mut Code, trips: Value) {
    // It wraps round to zero when it is time.
    code.assign(trips, ptx!("add.u32", trips, u32::MAX / TRIPS_PER_LOOK + 1));
    let is_time = code.value(ptx!("setp.eq.u32", trips, 0));
    code.only_if(is_time, |code| {
        let frame = code.function.new_value(Class::Bits64);
        code.assign(frame, Instruction::new(Op::Note(NoteKind::CurrentFrame), Vec::new()));
        let state = code.value(ptx!("ld.relaxed.gpu.global.b32", frame));
        let has_failed = code.value(ptx!("setp.ne.u32", state, 0));
        code.leave_if(has_failed, |_| ());
    });
}

/// Whether a normal way out of the loop compares a counter with something that stays the same.
fn is_counted(
    function: &Function,
    found: &Loop,
    definitions: &Definitions,
    finishing: &BTreeSet<BlockId>,
) -> bool {
    let is_fixed = |value: Value| !found.blocks.contains(&definitions.block(value));
    let back_edges = || {
        let edges = found.blocks.iter().flat_map(|block| function.blocks[*block].exit.edges());
        edges.filter(|edge| edge.to == found.header)
    };
    let parameters = function.blocks[found.header].parameters.iter().copied().enumerate();
    let counters = parameters.filter(|(position, parameter)| {
        back_edges()
            .all(|edge| is_stepped(function, definitions, edge.arguments[*position], *parameter))
    });
    let mut counting: HashSet<_> = counters.map(|(_, parameter)| parameter).collect();
    for block in function.forward_order().into_iter().filter(|it| found.blocks.contains(it)) {
        for instruction in function.blocks[block].code.iter().filter(|it| it.is_pure()) {
            let joins_tests = instruction.uses().all(|it| function.class(it) == Class::Predicate);
            if instruction.uses().any(|used| counting.contains(&used))
                && (joins_tests
                    || instruction.uses().all(|it| counting.contains(&it) || is_fixed(it)))
            {
                counting.extend(&instruction.results);
            }
        }
    }
    found.blocks.iter().map(|block| &function.blocks[*block].exit).any(|exit| {
        exit.predicate().is_some_and(|predicate| counting.contains(&predicate))
            && exit.targets().any(|to| !found.blocks.contains(&to) && finishing.contains(&to))
    })
}

/// Whether `next` is `counter` after one or more steps by an integer constant.
fn is_stepped(
    function: &Function,
    definitions: &Definitions,
    next: Operand,
    counter: Value,
) -> bool {
    use Mnemonic::*;
    let Some(step) = definitions.instruction(function, next) else { return false };
    match (step.mnemonic(), &step.operands[..]) {
        _ if step.guard.is_some() => false,
        (Some(Add | Sub | Shr), &[from, Operand::Integer(by)]) if by != 0 => {
            from == counter.into() || is_stepped(function, definitions, from, counter)
        }
        (Some(Mov), &[from]) => is_stepped(function, definitions, from, counter),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::super::panics::resolve_frames;
    use super::*;
    use crate::ptx::sample::Sample;

    fn polled(body: &str) -> Sample {
        Sample::new(&format!("warpweft.frame %frame; {body}"))
            .after(poll_open_loops)
            .after(resolve_frames)
    }

    #[test]
    fn a_walk_in_a_circle_ends_once_another_thread_has_a_fault() {
        let walk = polled(
            "setp.ne.u64 %p1, %i, 31; @%p1 bra $START; st.global.b32 [%frame], 2; exit;
            $START: mov.b64 %rd1, 0;
            $UP: mov.b64 %rd2, %rd1; get %rd1, keys, %rd2; setp.ne.u64 %p2, %rd1, %rd2; @%p2 bra $UP;
            put %rd1",
        );
        assert_eq!(walk.run(&[1, 2, 2], &[]).unwrap()[0], 2);
        assert_eq!(walk.run(&[1, 2, 1], &[]).unwrap()[0], 0);
    }

    #[test]
    fn only_a_constant_step_makes_a_loop_counted() {
        let polls = |step: &str| {
            let body = format!(
                "mov.b64 %rd1, 0; $ON: put %rd1; add.s64 %rd1, %rd1, {step};
                setp.lt.u64 %p1, %rd1, %i; @%p1 bra $ON"
            );
            polled(&body).count("ld.relaxed")
        };
        assert_eq!(["2", "%keys_len"].map(polls), [0, 1]);
    }
}
