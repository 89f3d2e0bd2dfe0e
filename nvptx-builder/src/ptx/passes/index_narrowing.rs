//! Computes a grid's indices in 32 bits.
//!
//! The device library writes them so, but LLVM widens the arithmetic and masks the result. An address
//! then takes five instructions and twice the registers, where one multiplication that widens would do.

use std::collections::HashMap;

use crate::ptx::analysis::Definitions;
use crate::ptx::ir::{
    Class, Function, Instruction, Mnemonic, Op, Opcode, Operand, Type, Value, ptx,
};

const LOW_HALF: u64 = u32::MAX as u64;

pub fn narrow_indices(kernel: &mut Function) {
    let mut narrower = Narrower {
        definitions: Definitions::of(kernel),
        halves: HashMap::new(),
        added: HashMap::new(),
    };
    let sums = kernel
        .instructions()
        .filter(|it| it.opcode() == Some("add.s64".into()) && it.guard.is_none());
    let addresses: Vec<_> = sums
        .filter_map(|sum| {
            let [first, second] = sum.operands[..] else { return None };
            let mut orders = [(first, second), (second, first)].into_iter();
            orders.find_map(|(base, offset)| {
                Some((sum.results[0], base, narrower.scaled_index(kernel, offset)?))
            })
        })
        .collect();
    let mut replacements = HashMap::new();
    for (address, base, (index, size)) in addresses {
        replacements
            .insert(address, ptx!("mad.wide.u32", narrower.low_half(kernel, index), size, base));
    }
    let parameters: Vec<_> = kernel.blocks.iter().map(|block| block.parameters.clone()).collect();
    for (block, parameters) in parameters.into_iter().enumerate() {
        kernel.replace_code(block, |code, old| {
            parameters
                .iter()
                .filter_map(|it| narrower.added.remove(it))
                .for_each(|half| code.push(half));
            for instruction in old {
                code.line = instruction.line;
                let halves: Vec<_> =
                    instruction.results.iter().filter_map(|it| narrower.added.remove(it)).collect();
                match instruction.results.first().and_then(|it| replacements.remove_entry(it)) {
                    Some((address, replacement)) => code.assign(address, replacement),
                    None => code.push(instruction),
                }
                halves.into_iter().for_each(|half| code.push(half));
            }
        });
    }
    kernel.simplify();
}

struct Narrower {
    definitions: Definitions,
    /// The low half of each wide value that has been asked for.
    halves: HashMap<Value, Operand>,
    /// What computes it, to follow the wide value's definition.
    added: HashMap<Value, Instruction>,
}

impl Narrower {
    fn definition<'a>(
        &self,
        kernel: &'a Function,
        operand: Operand,
    ) -> Option<(Opcode, &'a [Operand])> {
        let instruction =
            self.definitions.instruction(kernel, operand).filter(|it| it.guard.is_none())?;
        Some((instruction.opcode()?, &instruction.operands))
    }

    /// If `offset` is the low half of a value times a constant: those two.
    fn scaled_index(&self, kernel: &Function, offset: Operand) -> Option<(Operand, u32)> {
        let (Opcode { mnemonic, .. }, &[index, Operand::Integer(constant)]) =
            self.definition(kernel, offset)?
        else {
            return None;
        };
        let size = match mnemonic {
            Mnemonic::Shl => 1u32.checked_shl(constant.try_into().ok()?)?,
            Mnemonic::MulLo => constant.try_into().ok()?,
            _ => return None,
        };
        match self.definition(kernel, index)? {
            (Opcode { mnemonic: Mnemonic::And, .. }, [_, mask]) if mask.bits()? <= LOW_HALF => {
                Some((index, size))
            }
            _ => None,
        }
    }

    fn low_half(&mut self, kernel: &mut Function, wide: Operand) -> Operand {
        use Mnemonic::*;
        let value = match wide {
            Operand::Integer(number) => return (number as i32).into(),
            Operand::Value(value) if !self.halves.contains_key(&value) => value,
            Operand::Value(value) => return self.halves[&value],
            _ => unreachable!("an index is a value or a number"),
        };
        let is_plain = |operands: &[Operand]| {
            operands.iter().all(|it| matches!(it, Operand::Value(_) | Operand::Integer(_)))
        };
        let definition = self.definition(kernel, wide).filter(|(opcode, operands)| {
            is_plain(operands) && !opcode.ty.is_some_and(Type::is_float)
        });
        let half = match definition.map(|(opcode, operands)| (opcode, operands.to_vec())) {
            Some((Opcode { mnemonic: And, .. }, operands))
                if operands[1].bits() == Some(LOW_HALF) =>
            {
                self.low_half(kernel, operands[0])
            }
            // The low half of each of these follows from its operands' low halves.
            Some((
                opcode @ Opcode {
                    mnemonic: Add | Sub | Neg | MulLo | MadLo | And | Or | Xor | Not,
                    ty,
                    ..
                },
                operands,
            )) => {
                let ty = Some(if ty == Some(Type::B64) { Type::B32 } else { Type::S32 });
                let halves =
                    operands.into_iter().map(|operand| self.low_half(kernel, operand)).collect();
                self.add(
                    kernel,
                    value,
                    Instruction::new(Op::Known(Opcode { ty, ..opcode }), halves),
                )
            }
            Some((Opcode { mnemonic: Shl, .. }, operands)) => {
                let half = self.low_half(kernel, operands[0]);
                self.add(kernel, value, ptx!("shl.b32", half, operands[1]))
            }
            _ => self.add(kernel, value, ptx!("cvt.u32.u64", wide)),
        };
        self.halves.insert(value, half);
        half
    }

    fn add(&mut self, kernel: &mut Function, wide: Value, instruction: Instruction) -> Operand {
        let half = kernel.new_value(Class::Bits32);
        self.added.insert(wide, Instruction { results: vec![half], ..instruction });
        half.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    fn narrowed(mask: u64) -> Sample {
        let before = Sample::new(&format!(
            "mad.lo.s64 %rd1, %i, 4294967296, %i; shr.u64 %rd2, %rd1, 35; shl.b64 %rd3, %i, 32;
            add.s64 %rd3, %rd3, %rd2; and.b64 %rd4, %rd3, {mask}; shl.b64 %rd5, %rd4, 2;
            add.s64 %rd6, %keys, %rd5; setp.ge.u64 %p1, %rd4, %keys_len; @%p1 bra $PANIC;
            ld.u32 %rd7, [%rd6]; add.s64 %rd7, %rd7, 1; put %rd7"
        ));
        let after = before.after(narrow_indices);
        after.assert_means_the_same_as(&before);
        after
    }

    #[test]
    fn only_an_index_of_32_bits_is_scaled_by_a_widening_product() {
        let [narrow, wide] = [LOW_HALF, 2 * LOW_HALF + 1].map(|it| narrowed(it).count("mad.wide"));
        assert_eq!(narrow, wide + 1);
    }
}
