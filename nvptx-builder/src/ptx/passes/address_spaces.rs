//! Turns generic accesses into global or shared ones, by following each address back to its buffer.
//! Loads of what the launch never writes become `ld.global.nc`, which later passes may move.

use warpweft_device::abi::notes::NoteKind;

use crate::ptx::analysis::{Facts, Provenance};
use crate::ptx::ir::{Class, Code, Function, Instruction, Mnemonic, Op, Opcode, Space, Type, ptx};
use crate::ptx::library::DYNAMIC_SHARED;

pub fn infer(kernel: &mut Function) {
    let provenance = Provenance::of_values(kernel);
    let stays_generic = lets_shared_escape(kernel, &provenance);
    kernel.rewrite(|code, mut instruction| {
        if instruction.is_note(NoteKind::Shared) && !stays_generic {
            let start = code.function.symbol(DYNAMIC_SHARED);
            return code.copy(instruction.results[0], start);
        }
        if let Op::Known(opcode @ Opcode { space: None, .. }) = &mut instruction.op
            && opcode.mnemonic.has_address()
        {
            match provenance.get(instruction.operands[0]) {
                Some(Provenance::Invariant(_))
                    if opcode.mnemonic == Mnemonic::Load && opcode.order.is_none() =>
                {
                    (opcode.space, opcode.is_invariant) = (Some(Space::Global), true);
                }
                Some(Provenance::Global) => opcode.space = Some(Space::Global),
                Some(Provenance::Shared) => {
                    opcode.space = Some(Space::Shared);
                    if stays_generic {
                        instruction.operands[0] =
                            code.value(ptx!("cvta.to.shared.u64", instruction.operands[0])).into();
                    }
                }
                _ => {}
            }
        }
        widen_afterwards(code, instruction);
    });
}

/// Splits a load that widens, so that a value which is kept across trips takes one register.
fn widen_afterwards(code: &mut Code, instruction: Instruction) {
    match (instruction.opcode(), &instruction.results[..]) {
        (
            Some(Opcode {
                mnemonic: Mnemonic::Load,
                space: Some(Space::Global | Space::Shared),
                ty: Some(ty),
                ..
            }),
            &[wide],
        ) if ty.bits() == 32
            && code.function.class(wide) == Class::Bits64
            && instruction.guard.is_none() =>
        {
            let narrow = code.value(instruction);
            code.assign(
                wide,
                ptx!(if ty == Type::S32 { "cvt.s64.s32" } else { "cvt.u64.u32" }, narrow),
            );
        }
        _ => code.push(instruction),
    }
}

/// Whether a pointer to shared memory is used in a way that needs it to be generic.
fn lets_shared_escape(kernel: &Function, provenance: &Facts<Provenance>) -> bool {
    let is_shared = |operand| provenance.get(operand) == Some(Provenance::Shared);
    let escapes = |instruction: &Instruction| {
        let shared = || instruction.operands.iter().map(|operand| is_shared(*operand));
        match instruction.opcode() {
            Some(Opcode { mnemonic, space: None, .. }) if mnemonic.has_address() => {
                shared().skip(1).any(|is| is)
            }
            Some(Opcode { mnemonic: Mnemonic::Setp, .. }) => {
                shared().any(|is| is) && !shared().all(|is| is)
            }
            _ => {
                shared().any(|is| is)
                    && !matches!(instruction.results[..], [result] if is_shared(result.into()))
            }
        }
    };
    let mut passed = kernel
        .edges()
        .flat_map(|(_, edge)| kernel.blocks[edge.to].parameters.iter().zip(&edge.arguments));
    kernel.instructions().any(escapes)
        || passed
            .any(|(parameter, argument)| is_shared(*argument) && !is_shared((*parameter).into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    #[test]
    fn an_access_gets_the_space_of_its_buffer() {
        let before = Sample::generic(
            "get %rd1, keys, %i; warpweft.shared %rd2; shl.b64 %rd3, %i, 3; add.s64 %rd2, %rd2, %rd3;
            st.b64 [%rd2], %rd1; ld.b64 %rd4, [%rd2]; put %rd4",
        );
        let after = before.after(infer);
        assert!(after.has_in_order(["ld.global.nc", "st.shared", "ld.shared", "st.global"]));
        assert_eq!(after.count("cvta"), 0);
        after.assert_means_the_same_as(&before);
    }

    #[test]
    fn a_pointer_that_may_be_to_changing_memory_is_not_invariant() {
        let after = Sample::new(
            "setp.lt.u64 %p1, %i, 9; selp.b64 %rd1, %keys, %out, %p1; ld.u32 %rd2, [%rd1]; put %rd2",
        );
        assert_eq!((after.count("ld.global.u32"), after.count(".nc")), (1, 0));
    }

    #[test]
    fn a_pointer_into_either_of_two_spaces_stays_generic() {
        let before = Sample::generic(
            "warpweft.shared %rd1; st.b32 [%rd1], 7; setp.lt.u64 %p1, %i, 9;
            selp.b64 %rd2, %rd1, %own, %p1; ld.u32 %rd3, [%rd2]; put %rd3",
        );
        let after = before.after(infer);
        assert_eq!(after.count("ld.u32"), 1);
        after.assert_means_the_same_as(&before);
    }
}
