//! Makes each loop that might never end look now and then for a fault, and leave if there is one.

use std::collections::HashSet;

use warpweft_device::abi::notes::NoteKind;

use crate::ptx::analysis::open_loops;
use crate::ptx::ir::{Class, Code, Function, Instruction, Op, Point, Value, ptx};
use crate::ptx::library::Library;

/// More than any loop makes that formats a panic's message, which runs when there is a fault.
const TRIPS_PER_LOOK: u32 = 1 << 14;

/// Whether `kernel` has a loop that might never end, or calls a function that has.
pub fn may_spin(kernel: &Function, library: &Library) -> bool {
    has_open_loop(kernel, library, |_| true)
}

fn has_open_loop(kernel: &Function, library: &Library, counts: impl Fn(Point) -> bool) -> bool {
    // A function's address may be taken far from where it is called.
    let uses =
        kernel.points().filter(|(point, it)| counts(*point) || !matches!(it.op, Op::Call(_)));
    open_loops(kernel).iter().any(|found| counts((found.header, 0)))
        || library.has_open_loop(uses.flat_map(|(_, it)| kernel.names_in(it)))
}

/// Answers the kernel's `NeedsDryRuns` notes, and returns the answer.
pub fn answer_questions(kernel: &mut Function, library: &Library) -> bool {
    let trusting = trusting_points(kernel);
    let is_needed = has_open_loop(kernel, library, |point| trusting.contains(&point));
    let questions = kernel.points().filter(|(_, note)| note.is_note(NoteKind::NeedsDryRuns));
    for point in questions.map(|(point, _)| point).collect::<Vec<_>>() {
        super::note_lowering::answer(kernel, point, is_needed);
    }
    for block in kernel.blocks.iter_mut() {
        block.code.retain(|note| !note.is_note(NoteKind::Trusting));
    }
    kernel.simplify();
    is_needed
}

/// Where control can be between a `Trusting` note and the next item. A block's exit follows its code.
fn trusting_points(kernel: &Function) -> HashSet<Point> {
    let notes = kernel.points().filter(|(_, note)| note.is_note(NoteKind::Trusting));
    let (mut pending, mut found): (Vec<_>, _) = (notes.map(|(at, _)| at).collect(), HashSet::new());
    while let Some(point @ (block, position)) = pending.pop() {
        if !found.insert(point) {
            continue;
        }
        match kernel.blocks[block].code.get(position) {
            Some(note) if note.is_note(NoteKind::Item) => {}
            Some(_) => pending.push((block, position + 1)),
            None => pending.extend(kernel.blocks[block].exit.targets().map(|to| (to, 0))),
        }
    }
    found
}

pub fn poll_open_loops(function: &mut Function) {
    let loops = open_loops(function);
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
    fn a_range_that_stops_at_its_end_is_counted() {
        let range = polled(
            "mov.b64 %rd1, 1; $ON: put %rd1; setp.lt.u64 %p1, %rd1, %i; selp.b64 %rd2, 1, 0, %p1;
            add.s64 %rd1, %rd1, %rd2; @%p1 bra $ON",
        );
        assert_eq!(range.count("ld.relaxed"), 0);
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
