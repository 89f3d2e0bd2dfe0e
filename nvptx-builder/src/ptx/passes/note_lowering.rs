//! Gives each note that no pass has used its plainest meaning.

use warpweft_device::abi::notes::Note;

use crate::ptx::ir::{Function, ptx};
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
