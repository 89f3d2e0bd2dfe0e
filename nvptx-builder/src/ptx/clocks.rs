//! Refuses a kernel whose threads would go to different barriers, because each reads its own clock.
//!
//! A team's own code, and in a resident kernel a group's, runs on every thread. The types make all
//! else that it can see the same for each, but any function may read the clock.

use std::collections::HashSet;

use super::function::{BlockId, Exit, Function};
use super::instruction::{Instruction, names_a_changing_register};
use super::loops::Tree;
use super::module::Module;

pub fn decide_a_barrier(kernel: &Function, module: &Module) -> bool {
    let reads_clock = |instruction: &Instruction| match instruction.is_scope() {
        true if instruction.opcode.contains("call") => {
            names_a_changing_register(&module.with_dependencies(&[instruction.to_string()]))
        }
        true => names_a_changing_register(&instruction.opcode),
        false => instruction.operands.iter().any(|operand| names_a_changing_register(operand)),
    };
    let readings = kernel.instructions().filter(|instruction| reads_clock(instruction));
    let mut varying: HashSet<_> = readings.flat_map(Instruction::defines).collect();
    let (post_dominators, mut known) = (Tree::post_dominators(kernel), 0);
    while std::mem::replace(&mut known, varying.len()) != varying.len() {
        for (id, block) in kernel.blocks.iter().enumerate() {
            // What a collective or a load gives is no thread's own.
            for instruction in block.code.iter().filter(|instruction| {
                instruction.is_pure() || instruction.is_scope() && !is_collective(instruction)
            }) {
                if instruction.uses().any(|register| varying.contains(register)) {
                    varying.extend(instruction.defines());
                }
            }
            if matches!(&block.exit, Exit::Branch { predicate, .. } if varying.contains(predicate))
            {
                let decided = between(kernel, id, post_dominators.ancestors(id).nth(1));
                let decided = || decided.iter().flat_map(|block| &kernel.blocks[*block].code);
                if decided().any(is_collective) {
                    return true;
                }
                varying.extend(decided().flat_map(Instruction::defines));
            }
        }
    }
    false
}

fn is_collective(instruction: &Instruction) -> bool {
    ["bar", "barrier", "shfl", "vote"].contains(&instruction.operation())
        || instruction.inner().iter().filter(|inner| !inner.opcode.is_empty()).any(is_collective)
}

/// The blocks that can run after `branch` and before `end`.
fn between(kernel: &Function, branch: BlockId, end: Option<BlockId>) -> HashSet<BlockId> {
    let (mut reached, mut pending) = (HashSet::new(), kernel.blocks[branch].exit.targets());
    while let Some(block) = pending.pop() {
        if Some(block) != end && reached.insert(block) {
            pending.extend(kernel.blocks[block].exit.targets());
        }
    }
    reached
}
