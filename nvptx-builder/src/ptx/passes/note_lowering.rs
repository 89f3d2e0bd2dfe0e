//! Gives each note that no pass has used its plainest meaning.

use warpweft_device::abi::notes::Note;

use crate::ptx::ir::{Comparison, Exit, Function, Point, ptx};
use crate::ptx::library::DYNAMIC_SHARED;

pub fn lower(function: &mut Function) {
    function.rewrite(|code, instruction| {
        let replacement = match instruction.note() {
            Some(Note::Global { address } | Note::Constant { address, .. }) => {
                ptx!("mov.b64", address)
            }
            Some(Note::AtomicsStart { pointer, .. }) => ptx!("mov.b64", pointer),
            Some(Note::Shared {}) => ptx!("cvta.shared.u64", code.function.symbol(DYNAMIC_SHARED)),
            Some(Note::Parameter {}) => {
                let name = code.function.signature.parameters[0].name.clone();
                let parameter = code.function.symbol(&name);
                ptx!("cvta.param.u64", code.value(ptx!("mov.b64", parameter)))
            }
            Some(Note::StagingRoom { .. }) => ptx!("mov.b32", -1),
            Some(Note::TruncateF32 { x }) => ptx!("cvt.rzi.f32.f32", x),
            Some(Note::TruncateF64 { x }) => ptx!("cvt.rzi.f64.f64", x),
            Some(
                Note::Entry { .. }
                | Note::Registers { .. }
                | Note::AtomicsEnd { .. }
                | Note::Item { .. }
                | Note::GroupLoop {}
                | Note::TeamLoop {},
            ) => return,
            // The rest have passes of their own, or the verifier refuses them.
            _ => return code.push(instruction),
        };
        match instruction.results[..] {
            [result] => code.assign(result, replacement),
            _ => code.push(replacement),
        }
    });
    function.simplify();
}

/// Replaces the note at `point` with its answer, and decides the branch that tests only that.
pub fn answer(function: &mut Function, point @ (block, position): Point, answer: bool) {
    let result = function.at(point).results[0];
    function.blocks[block].code[position] = function.copy(result, u32::from(answer).into());
    let block = &mut function.blocks[block];
    let test = block.code.iter().find(|it| it.results.first().copied() == block.exit.predicate());
    let comparison = test
        .filter(|it| it.operands == [result.into(), 0.into()])
        .and_then(|it| it.opcode()?.comparison);
    if let Some(comparison @ (Comparison::Eq | Comparison::Ne)) = comparison {
        let taken = usize::from(answer == (comparison == Comparison::Eq));
        block.exit = Exit::Jump(block.exit.edges()[taken].clone());
    }
}
