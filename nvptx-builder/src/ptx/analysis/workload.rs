//! Whether a kernel's time follows from the size of its data.

use warpweft_device::abi::notes::NoteKind;

use super::{Facts, Loop};
use crate::ptx::ir::{Function, Instruction, Mnemonic, Op};

/// The values that are loaded, or computed from one that is.
pub fn depends_on_loads(function: &Function) -> Facts<bool> {
    Facts::marks(function, |instruction, marks| {
        instruction.is_plain_load() || marks.has_any_use_of(instruction)
    })
}

/// Whether a work-item calls a function, or has a loop that does not walk through data that it looked
/// up, as one over a sparse row does.
pub fn is_open_ended(kernel: &Function) -> bool {
    let loaded = depends_on_loads(kernel);
    let bounds_its_loop = |instruction: &Instruction| {
        let walks = instruction.is_plain_load() && loaded.has_any_use_of(instruction);
        let spins = instruction.is(Mnemonic::VoteAll)
            || instruction.is(Mnemonic::Ballot)
            || instruction.is(Mnemonic::Load) && instruction.effects().is_atomic;
        walks
            || spins
            || instruction.is_note(NoteKind::Item)
            || instruction.is_note(NoteKind::GroupLoop)
    };
    let finishing = super::can_return(kernel);
    let mut code = finishing.iter().flat_map(|block| &kernel.blocks[*block].code);
    code.any(|instruction| matches!(instruction.op, Op::Call(_)))
        || !Loop::all(kernel).iter().all(|found| found.instructions(kernel).any(bounds_its_loop))
}
