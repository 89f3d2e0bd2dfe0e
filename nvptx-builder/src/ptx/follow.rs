//! Makes a stage wait for the one before it, and leave if the launch has a fault, as late as it can.
//!
//! Behind a programmatic edge a stage starts while its predecessor runs. Until it waits it can work
//! out its indices and load constant memory. The wait starts a load of the fault's state, which is
//! needed only before the first effect, so the stage's own loads are on their way meanwhile.

use super::function::{BlockId, Function};
use super::instruction::{Instruction, ptx};
use super::loops;

/// How far a thread has got.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    /// Before the note, or in a kernel that has none.
    Outside,
    Started,
    Waited,
    Checked,
}
use Progress::*;

pub const NOTE: &str = "warpweft.follows";
const AWAITS: &str = "warpweft.awaits";
const WAITS: &str = "warpweft.waits";
/// In a bundle. The count never reaches zero after a fault.
const SPIN: &str = "{ .reg .pred again; .reg .b32 seen, tries; @!%early bra over; mov.u32 tries, 0; \
    look: ld.acquire.cta.shared.b32 seen, [%awaited]; setp.eq.u32 again, seen, 0; @again bra over; \
    add.u32 tries, tries, 1; and.b32 seen, tries, 255; setp.ne.u32 again, seen, 0; @again bra look; \
    ld.relaxed.gpu.global.b32 seen, [%frame]; setp.eq.u32 again, seen, 0; @again bra look; exit; over: }";
/// Besides the pure ones, operations that a block's own threads alone can see.
const INWARD: [&str; 5] = ["", "bar", "barrier", "shfl", "vote"];

pub fn follow_late(kernel: &mut Function) {
    if kernel.instructions().all(|instruction| instruction.opcode != NOTE) {
        return;
    }
    kernel
        .declarations
        .extend([".reg .pred %early, %failed;".into(), ".reg .b32 %fault, %awaited;".into()]);
    let is_bundle = kernel.instructions().any(|instruction| instruction.opcode == AWAITS);
    let advance = if is_bundle { advance_in_bundle } else { advance };
    let (predecessors, all_loops) = (kernel.predecessors(), loops::find(kernel));
    let depth = |block: &BlockId| {
        all_loops
            .iter()
            .filter(|found| found.blocks.contains(block))
            .count()
            .saturating_sub(is_bundle.into())
    };
    let mut at_end: Vec<Option<Progress>> = vec![None; kernel.blocks.len()];
    for block in kernel.forward_order() {
        // Those that are known are not the ends of loops.
        let arriving = || predecessors[block].iter().filter_map(|from| at_end[*from]);
        let (mut progress, mut code) = (arriving().min().unwrap_or(Outside), Vec::new());
        // Paths catch up where they meet, or each conditional store of an item would need a copy.
        if depth(&block) > 0 {
            advance(&mut progress, arriving().max().unwrap_or(Outside), &mut code);
        }
        for instruction in std::mem::take(&mut kernel.blocks[block].code) {
            if instruction.opcode == NOTE {
                progress = Started;
                code.extend((!is_bundle).then(|| ptx!("griddepcontrol.launch_dependents")));
                code.push(ptx!("mov.pred %early, 1"));
            } else if instruction.opcode == AWAITS {
                code.push(ptx!("mov.b32 %awaited, {}", instruction.operands[0]));
            } else if instruction.opcode == WAITS {
                advance(&mut progress, Checked, &mut code);
            } else {
                advance(&mut progress, needs(&instruction), &mut code);
                code.push(instruction);
            }
        }
        // On what a failed stage has left, a loop might never end. An exit inside an inner one
        // would keep the assembler from unrolling it.
        let repeats =
            |target: &BlockId| *target == block || at_end[*target].is_some() || depth(target) > 1;
        if kernel.blocks[block].exit.targets().iter().any(repeats) {
            advance(&mut progress, Checked, &mut code);
        }
        (kernel.blocks[block].code, at_end[block]) = (code, Some(progress));
    }
}

/// What must have happened before `instruction`.
fn needs(instruction: &Instruction) -> Progress {
    let is_in = |spaces: &[&str]| spaces.iter().any(|space| instruction.has_modifier(space));
    match instruction.operation() {
        _ if instruction.is_scope() => {
            instruction.inner().iter().map(needs).max().unwrap_or(Started)
        }
        "ld" | "st" | "atom" if is_in(&["shared", "local", "param", "nc"]) => Started,
        "ld" if instruction.buffer.is_some() => Started,
        // A successor waits for this kernel alone, so it must not end before its predecessor.
        "ld" | "ret" => Waited,
        operation if instruction.is_pure() || INWARD.contains(&operation) => Started,
        _ => Checked,
    }
}

/// Any of this may be in a loop, or follow a path on which it has been done.
fn advance(progress: &mut Progress, to: Progress, code: &mut Vec<Instruction>) {
    if *progress == Started && to >= Waited {
        *progress = Waited;
        code.extend([
            ptx!("@%early griddepcontrol.wait"),
            ptx!("@%early ld.global.b32 %fault, [%frame]"),
            ptx!("mov.pred %early, 0"),
        ]);
    }
    if *progress == Waited && to == Checked {
        *progress = Checked;
        code.extend([ptx!("setp.ne.u32 %failed, %fault, 0"), ptx!("@%failed exit")]);
    }
}

fn advance_in_bundle(progress: &mut Progress, to: Progress, code: &mut Vec<Instruction>) {
    if *progress == Started && to >= Waited {
        *progress = Checked;
        code.extend([SPIN, "mov.pred %early, 0"].map(Instruction::parse));
    }
}
