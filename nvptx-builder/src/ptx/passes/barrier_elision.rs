//! Drops a team's barrier where nothing has touched memory since the last one.
//!
//! A phase that writes has a barrier on each side, since Rust cannot tell it what came before.

use warpweft_device::abi::notes::NoteKind;

use crate::ptx::analysis::Definitions;
use crate::ptx::effects::Memory;
use crate::ptx::ir::{Function, Instruction, Mnemonic};

/// Which threads have met since a thread's last access.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Met {
    None,
    /// A kernel's teams are all of one size, so the lanes are the same each time.
    Lanes,
    Block,
}

pub fn drop_idle(kernel: &mut Function) {
    let definitions = Definitions::of(kernel);
    let polls_for_a_fault = |load: &Instruction| {
        load.is(Mnemonic::Load)
            && definitions
                .instruction(kernel, load.operands[0])
                .is_some_and(|it| it.is_note(NoteKind::CurrentFrame))
    };
    let after = |before: Met, instruction: &Instruction| match meeting(instruction) {
        Some(met) => before.max(met),
        None if instruction.effects().touches(Memory::GLOBAL | Memory::SHARED)
            && !polls_for_a_fault(instruction) =>
        {
            Met::None
        }
        None => before,
    };
    let mut at_start = vec![Met::Block; kernel.blocks.len()];
    let mut pending: Vec<_> = (0..kernel.blocks.len()).rev().collect();
    while let Some(block) = pending.pop() {
        let at_end = kernel.blocks[block].code.iter().fold(at_start[block], after);
        for next in kernel.blocks[block].exit.targets() {
            if at_end < at_start[next] {
                at_start[next] = at_end;
                pending.push(next);
            }
        }
    }
    let mut idle = Vec::new();
    for (id, (block, mut met)) in kernel.blocks.iter().zip(at_start).enumerate() {
        for (position, instruction) in block.code.iter().enumerate() {
            if instruction.note().is_some()
                && meeting(instruction).is_some_and(|wanted| met >= wanted)
            {
                idle.push((id, position));
            }
            met = after(met, instruction);
        }
    }
    for (block, position) in idle.into_iter().rev() {
        kernel.blocks[block].code.remove(position);
    }
}

fn meeting(instruction: &Instruction) -> Option<Met> {
    let is_of_lanes =
        instruction.is(Mnemonic::WarpBarrier) || instruction.is_note(NoteKind::WarpBarrier);
    (instruction.is_barrier() && instruction.guard.is_none()).then_some(if is_of_lanes {
        Met::Lanes
    } else {
        Met::Block
    })
}
