//! The power of two that each value is sure to be a multiple of.

use warpweft_device::abi::notes::Note;

use super::{Definitions, Facts};
use crate::ptx::ir::{Function, Instruction, Mnemonic, Operand};

/// For each value, how many of its lowest bits are zeros.
pub struct Alignments(Facts<u32>);

impl Alignments {
    pub fn of(function: &Function) -> Self {
        use Mnemonic::*;
        let definitions = Definitions::of(function);
        let of_results = |instruction: &Instruction, zeros: &Facts<u32>| {
            if let Some(Note::Constant { alignment, .. }) = instruction.note() {
                return zeros.get(alignment);
            }
            let is_integer = |ty: Option<_>| !ty.is_some_and(crate::ptx::ir::Type::is_float);
            let opcode =
                instruction.opcode().filter(|it| is_integer(it.ty) && is_integer(it.source));
            let operand = |position: usize| zeros.get(instruction.operands[position]);
            let bits = match opcode.map(|opcode| opcode.mnemonic) {
                Some(Mov) if instruction.results.len() > 1 || instruction.operands.len() > 1 => 0,
                Some(Mov | Cvt | Neg) => operand(0)?,
                Some(Add | Sub | Or | Xor | Min | Max | Selp) => operand(0)?.min(operand(1)?),
                Some(And) => operand(0)?.max(operand(1)?),
                Some(MulLo | MulWide) => operand(0)? + operand(1)?,
                Some(MadLo | MadWide) => (operand(0)? + operand(1)?).min(operand(2)?),
                Some(Shl) => {
                    let shift = definitions.constant(function, instruction.operands[1]);
                    operand(0)? + shift.map_or(0, |shift| shift.min(64) as u32)
                }
                _ => 0,
            };
            Some(bits.min(64))
        };
        let of_literal = |operand: Operand| match operand {
            Operand::Undefined => u64::BITS,
            _ => operand.bits().map_or(0, u64::trailing_zeros),
        };
        Self(Facts::solve(function, of_literal, of_results, u32::min))
    }

    /// `bytes` is a power of two.
    pub fn is_multiple(&self, operand: impl Into<Operand>, bytes: u32) -> bool {
        self.0.get(operand).is_some_and(|zeros| zeros >= bytes.ilog2())
    }
}
