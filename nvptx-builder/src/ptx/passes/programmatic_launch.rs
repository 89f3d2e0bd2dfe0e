//! Makes a stage wait for the one before it, and leave if the launch has a fault, as late as it can.
//!
//! Behind a programmatic edge a stage starts while its predecessor runs. Until it waits it can work
//! out its indices and load invariant memory. The wait starts a load of the fault's state, which is
//! needed only before the first effect, so the stage's own loads are on their way meanwhile.

use warpweft_device::abi::notes::{Note, NoteKind};

use crate::ptx::analysis::Loop;
use crate::ptx::effects::Memory;
use crate::ptx::ir::{BlockId, Class, Code, Exit, Function, Instruction, Value, ptx};

/// How often a thread in a bundle looks at its counter, for each look at the fault.
const TRIES: u32 = 256;

/// How far a thread has got.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    /// Before the note.
    Outside,
    Started,
    Waited,
    Checked,
}
use Progress::*;

/// The variables of a thread's wait.
struct Wait {
    frame: Value,
    /// Whether it has yet to wait. It may be in a loop, or follow a path on which it has.
    is_early: Value,
    fault: Value,
    /// In a bundle, the address of the count that stands for the stage before.
    counter: Option<Value>,
}

/// Unless it `is_late`, the thread does both at the note.
pub fn place_waits(kernel: &mut Function, is_late: bool) {
    let has = |kind| kernel.instructions().any(|note| note.is_note(kind));
    let is_bundle = has(NoteKind::FollowsStage);
    if !is_bundle && !has(NoteKind::FollowsKernel) {
        return;
    }
    let wait = Wait {
        frame: kernel.new_variable(Class::Bits64),
        is_early: kernel.new_variable(Class::Predicate),
        fault: kernel.new_variable(Class::Bits32),
        counter: is_bundle.then(|| kernel.new_variable(Class::Bits32)),
    };
    let (predecessors, loops) = (kernel.predecessors(), Loop::all(kernel));
    let depth = |block: BlockId| {
        loops
            .iter()
            .filter(|found| found.blocks.contains(&block))
            .count()
            .saturating_sub(is_bundle.into())
    };
    let mut at_end: Vec<Option<Progress>> = vec![None; kernel.blocks.len()];
    for block in kernel.forward_order() {
        // Those that are known are not the ends of loops.
        let arriving = || predecessors[block].iter().filter_map(|from| at_end[*from]);
        let mut progress = arriving().min().unwrap_or(Outside);
        // Paths catch up where they meet, or each conditional store of an item would need a copy.
        let at_start = arriving().max().filter(|_| depth(block) > 0).unwrap_or(Outside);
        // On what a failed stage has left, a loop might never end. An exit inside an inner one
        // would keep the assembler from unrolling it.
        let repeats = |next: BlockId| next == block || at_end[next].is_some() || depth(next) > 1;
        let before_exit = match &kernel.blocks[block].exit {
            exit if exit.targets().any(repeats) => Checked,
            // A successor waits for this kernel alone, so it must not end before its predecessor.
            Exit::Return | Exit::Stop => Waited,
            _ => Outside,
        };
        kernel.replace_code(block, |code, old| {
            wait.advance(code, &mut progress, at_start);
            for instruction in old {
                match instruction.note() {
                    Some(
                        note @ (Note::FollowsKernel { frame } | Note::FollowsStage { frame, .. }),
                    ) => {
                        match (note, wait.counter) {
                            (Note::FollowsStage { counter, .. }, Some(noted)) => {
                                code.copy(noted, counter)
                            }
                            _ => code.push(ptx!("griddepcontrol.launch_dependents")),
                        }
                        code.copy(wait.frame, frame);
                        code.copy(wait.is_early, 1);
                        progress = Started;
                        wait.advance(code, &mut progress, if is_late { Started } else { Checked });
                    }
                    Some(Note::HasFollowed {}) => wait.advance(code, &mut progress, Checked),
                    _ => {
                        wait.advance(code, &mut progress, needs(&instruction));
                        code.push(instruction);
                    }
                }
            }
            wait.advance(code, &mut progress, before_exit);
        });
        at_end[block] = Some(progress);
    }
    kernel.restore_ssa();
}

/// What must have happened before `instruction`.
fn needs(instruction: &Instruction) -> Progress {
    let effects = instruction.effects();
    if effects.writes.overlaps(Memory::GLOBAL) || effects.may_leave {
        Checked
    } else if effects.reads.overlaps(Memory::GLOBAL) {
        Waited
    } else if effects.is_ordered && !effects.is_collective && !effects.is_atomic {
        // A step's clock starts after the step before it.
        Checked
    } else {
        Started
    }
}

impl Wait {
    fn advance(&self, code: &mut Code, progress: &mut Progress, to: Progress) {
        if *progress == Started && to >= Waited {
            *progress = match self.counter {
                Some(counter) => self.spin(code, counter),
                None => {
                    code.push(ptx!("griddepcontrol.wait").when(self.is_early));
                    code.assign(
                        self.fault,
                        ptx!("ld.global.b32", self.frame).when(self.is_early).or_else(self.fault),
                    );
                    Waited
                }
            };
            code.copy(self.is_early, 0);
        }
        if *progress == Waited && to == Checked {
            *progress = Checked;
            let has_failed = code.value(ptx!("setp.ne.u32", self.fault, 0));
            code.push(ptx!("exit").when(has_failed));
        }
    }

    /// The count never reaches zero after a fault.
    fn spin(&self, code: &mut Code, counter: Value) -> Progress {
        let [look, count, poll, leave, done] = [(); 5].map(|()| code.new_block());
        let tries = code.value(ptx!("mov.u32", 0));
        code.end(Exit::branch(self.is_early, look, done), look);
        let left = code.value(ptx!("ld.acquire.cta.shared.b32", counter));
        let has_ended = code.value(ptx!("setp.eq.u32", left, 0));
        code.end(Exit::branch(has_ended, done, count), count);
        code.assign(tries, ptx!("add.u32", tries, 1));
        let in_round = code.value(ptx!("and.b32", tries, TRIES - 1));
        let goes_on = code.value(ptx!("setp.ne.u32", in_round, 0));
        code.end(Exit::branch(goes_on, look, poll), poll);
        let fault = code.value(ptx!("ld.relaxed.gpu.global.b32", self.frame));
        let is_well = code.value(ptx!("setp.eq.u32", fault, 0));
        code.end(Exit::branch(is_well, look, leave), done);
        Checked
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    const WAIT: &str = "griddepcontrol.wait";
    const CHECK: &str = "setp.ne.u32";

    fn placed(body: &str, is_late: bool) -> Sample {
        Sample::new(&format!("warpweft.follows_kernel %frame; {body}"))
            .after(|kernel| place_waits(kernel, is_late))
    }

    #[test]
    fn the_wait_is_before_a_changing_load_and_the_check_before_a_store() {
        let body = "ld.u32 %rd1, [%keys]; ld.u32 %rd2, [%own]; add.s64 %rd1, %rd1, %rd2; put %rd1";
        let [invariant, changing, store] = ["ld.global.nc", "ld.global.u32", "st.global"];
        let late = placed(body, true);
        assert!(late.has_in_order(["launch_dependents", invariant, WAIT, changing, CHECK, store]));
        assert!(placed(body, false).has_in_order([WAIT, CHECK, invariant]));
        assert_eq!(late.run(&[7], &[]).unwrap(), [7; 32]);
    }

    #[test]
    fn an_unknown_instruction_and_a_clock_come_after_both() {
        for text in ["membar.gl", "%globaltimer"] {
            let body = text.replace('%', "mov.u64 %rd1, %") + "; put %rd1";
            assert!(placed(&body, true).has_in_order([WAIT, CHECK, text]), "{text}");
        }
    }

    #[test]
    fn a_kernel_that_does_nothing_still_waits() {
        assert!(placed("", true).has_in_order([WAIT, "ret"]));
    }
}
