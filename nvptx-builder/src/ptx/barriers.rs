//! Drops a team's barrier where nothing has touched memory since the last one.
//!
//! A phase that writes has a barrier on each side, since Rust cannot tell it what came before.

use super::function::Function;
use super::instruction::Instruction;

const OPTIONAL: &str = "warpweft.unless_idle.";

pub fn drop_idle(kernel: &mut Function) {
    // Whether a block may start with an access that no barrier has followed.
    let mut starts_busy = vec![false; kernel.blocks.len()];
    let mut pending: Vec<_> = (0..kernel.blocks.len()).collect();
    while let Some(block) = pending.pop() {
        if kernel.blocks[block].code.iter().fold(starts_busy[block], is_busy_after) {
            let targets = kernel.blocks[block].exit.targets().into_iter();
            pending
                .extend(targets.filter(|next| !std::mem::replace(&mut starts_busy[*next], true)));
        }
    }
    for (block, mut is_busy) in kernel.blocks.iter_mut().zip(starts_busy) {
        block.code.retain_mut(|instruction| {
            let was_busy = is_busy;
            is_busy = is_busy_after(was_busy, instruction);
            let Some(barrier) = instruction.opcode.strip_prefix(OPTIONAL) else { return true };
            instruction.opcode = barrier.into();
            was_busy
        });
    }
}

/// A kernel's teams are all of one size, so its last barrier was for at least the same threads.
/// The exception, a warp's before a block's, always has the latter right after it.
fn is_busy_after(was_busy: bool, instruction: &Instruction) -> bool {
    match instruction.operation() {
        _ if instruction.is_scope() => instruction.inner().iter().fold(was_busy, is_busy_after),
        _ if instruction.opcode.starts_with(OPTIONAL) => false,
        "bar" | "barrier" => false,
        "ld" if instruction.has_modifier("param") || instruction.has_modifier("nc") => was_busy,
        "ld" if instruction.operands.iter().any(|address| address == "[%frame]") => was_busy,
        "ld" | "st" | "atom" | "red" | "call" => true,
        _ => was_busy,
    }
}
