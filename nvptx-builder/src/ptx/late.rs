//! Moves a stage's first loads of changing memory below everything that does not need them.
//!
//! Those loads are where a stage waits for the one before it. Whatever comes earlier, such as looking
//! up a row of a matrix, is then done while that one is still running.

use std::collections::HashSet;

use super::follow::NOTE;
use super::function::{BlockId, Exit, Function};
use super::instruction::Instruction;

/// Instructions that have been put off, in their order.
#[derive(Default)]
struct Deferred {
    code: Vec<Instruction>,
    defined: HashSet<String>,
    used: HashSet<String>,
}

impl Deferred {
    fn push(&mut self, instruction: Instruction) {
        self.defined.extend(instruction.defines());
        self.used.extend(instruction.uses().map(String::from));
        self.code.push(instruction);
    }

    fn must_precede(&self, instruction: &Instruction) -> bool {
        instruction.uses().any(|register| self.defined.contains(register))
            || instruction
                .defines()
                .iter()
                .any(|register| self.defined.contains(register) || self.used.contains(register))
    }
}

/// Each is copied along both sides of a branch.
const MOST_CARRIED: usize = 8;

/// A block with more than `most_loads` is left alone, since each address takes registers while it waits.
pub fn load_late(kernel: &mut Function, most_loads: usize) {
    let Some(start) =
        kernel.blocks.iter().position(|block| block.code.iter().any(|note| note.opcode == NOTE))
    else {
        return;
    };
    let predecessors = kernel.predecessors();
    // Whether a thread may start the block without having waited.
    let mut is_early = vec![false; kernel.blocks.len()];
    is_early[start] = true;
    for block in kernel.forward_order() {
        let loads = kernel.blocks[block]
            .code
            .iter()
            .filter(|load| matches!(nature(load), Nature::Changing));
        if !is_early[block] || loads.count() > most_loads {
            continue;
        }
        let (mut deferred, mut code, mut has_waited) = (Deferred::default(), Vec::new(), false);
        let mut rest = std::mem::take(&mut kernel.blocks[block].code).into_iter();
        if block == start {
            code.extend(
                rest.by_ref()
                    .take_while(|note| note.opcode != NOTE)
                    .chain([Instruction::parse(NOTE)]),
            );
        }
        for instruction in rest.by_ref() {
            match nature(&instruction) {
                Nature::Free if !deferred.must_precede(&instruction) => code.push(instruction),
                Nature::Free | Nature::Changing => deferred.push(instruction),
                Nature::Fixed => {
                    deferred.push(instruction);
                    has_waited = true;
                    break;
                }
            }
        }
        let targets = kernel.blocks[block].exit.targets();
        let decides = matches!(&kernel.blocks[block].exit, Exit::Branch { predicate, .. } if deferred.defined.contains(predicate));
        let goes_back = targets.contains(&block);
        has_waited |= !deferred.code.is_empty()
            && (decides || goes_back || targets.is_empty() || deferred.code.len() > MOST_CARRIED);
        if has_waited {
            code.extend(deferred.code.into_iter().chain(rest));
        } else {
            for target in targets {
                is_early[target] = true;
                carry(kernel, &deferred.code, [block, target], predecessors[target].len() == 1);
            }
        }
        kernel.blocks[block].code = code;
    }
}

/// Runs `code` on the way from one block to the other.
fn carry(kernel: &mut Function, code: &[Instruction], [from, to]: [BlockId; 2], is_only_way: bool) {
    if is_only_way {
        kernel.blocks[to].code.splice(0..0, code.iter().cloned());
    } else if !code.is_empty() {
        let between = kernel.add_block(code.to_vec(), Exit::Jump(to));
        kernel.blocks[from].exit.retarget(|target| if target == to { between } else { target });
    }
}

enum Nature {
    /// It gives the same result wherever it is among those that are not fixed.
    Free,
    /// It loads what the stage before may write.
    Changing,
    Fixed,
}

fn nature(instruction: &Instruction) -> Nature {
    let is_own = instruction.is_plain_load() && instruction.has_modifier("shared");
    let is_constant = is_own || instruction.has_modifier("nc") || instruction.buffer.is_some();
    match instruction.operation() {
        "ld" if is_constant => Nature::Free,
        "ld" if instruction.is_plain_load() && instruction.has_modifier("global") => {
            Nature::Changing
        }
        _ if instruction.is_pure() => Nature::Free,
        _ => Nature::Fixed,
    }
}
