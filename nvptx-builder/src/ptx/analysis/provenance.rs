//! Which memory each value may point into.

use warpweft_device::abi::notes::Note;

use super::{Definitions, Dominators, Facts};
use crate::ptx::ir::{Class, Function, Instruction, Mnemonic, Operand, Space};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provenance {
    /// No pointer.
    Number,
    /// Either that, or the null that stands for `None` beside a reference.
    Zero,
    /// A buffer that nothing writes during the launch. Its bounds are known if it is always the same one.
    Invariant(Option<Bounds>),
    Global,
    Shared,
    /// A pointer to anywhere, or what is computed from one.
    Unknown,
}
use Provenance::*;

/// A buffer's address and size. Their definitions come before each pointer that has them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub start: Operand,
    pub bytes: Operand,
}

impl Provenance {
    pub fn of_values(function: &Function) -> Facts<Self> {
        let (definitions, dominators) = (Definitions::of(function), Dominators::of(function));
        let of_literal = |operand: Operand| match operand {
            Operand::Integer(0) | Operand::Undefined => Zero,
            Operand::Symbol(_) => Unknown,
            _ => Number,
        };
        let of_results = |instruction: &Instruction, facts: &Facts<Self>| match function
            .class(instruction.results[0])
        {
            Class::Predicate | Class::Bits16 | Class::Bits32 => Some(Number),
            _ => of_wide_results(instruction, facts),
        };
        let mut facts = Facts::solve(function, of_literal, of_results, Self::either);
        // Round a loop, a pointer may belong to an earlier trip's buffer.
        let is_stale = |block: usize, parameter| {
            let Some(Invariant(Some(Bounds { start, bytes }))) = facts.get(parameter) else {
                return false;
            };
            let mut homes =
                [start, bytes].into_iter().filter_map(|it| Some(definitions.block(it.value()?)));
            homes.any(|home| home == block || !dominators.dominates(home, block))
        };
        let blocks = function.blocks.iter().enumerate();
        let parameters =
            blocks.flat_map(|(id, block)| block.parameters.iter().map(move |it| (id, *it)));
        let stale: Vec<_> = parameters
            .filter(|(id, it)| is_stale(*id, *it))
            .filter_map(|(_, it)| facts.get(it))
            .collect();
        facts.weaken(|fact| if stale.contains(&fact) { Invariant(None) } else { fact });
        facts
    }

    pub fn is_buffer(self) -> bool {
        matches!(self, Invariant(_) | Global | Shared)
    }

    fn is_number(self) -> bool {
        matches!(self, Number | Zero)
    }

    fn either(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Zero, known) | (known, Zero) => known,
            (Invariant(_), Invariant(_)) => Invariant(None),
            (Invariant(_), Global) | (Global, Invariant(_)) => Global,
            _ => Unknown,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Number | Zero, Number | Zero) => Number,
            (Number | Zero, known) | (known, Number | Zero) => known,
            _ => Unknown,
        }
    }

    /// An index may come from anywhere, but is no pointer once it is scaled.
    fn scaled(self) -> Self {
        if self.is_buffer() { Unknown } else { Number }
    }
}

fn of_wide_results(instruction: &Instruction, facts: &Facts<Provenance>) -> Option<Provenance> {
    use Mnemonic::*;
    let operand = |position: usize| facts.get(instruction.operands[position]);
    let Some(opcode) = instruction.opcode() else {
        return match instruction.note() {
            Some(Note::Global { .. }) => Some(Global),
            Some(Note::Shared {}) => Some(Shared),
            Some(Note::Constant { address, bytes, .. }) => {
                Some(Invariant(Some(Bounds { start: address, bytes })))
            }
            Some(
                Note::AtomicsStart { pointer, .. }
                | Note::AtomicBuffer { pointer, .. }
                | Note::AtomicArray { pointer, .. },
            ) => facts.get(pointer),
            Some(Note::TruncateF64 { .. } | Note::CurrentFrame {} | Note::CurrentItem {}) => {
                Some(Number)
            }
            _ => Some(Unknown),
        };
    };
    let is_narrow_mask = |mask: &Operand| mask.bits().is_some_and(|bits| bits >> 32 == 0);
    Some(match opcode.mnemonic {
        // Buffers and a kernel's parameter hold plain data. A stack or a static may hold pointers.
        Load | Atom if matches!(opcode.space, Some(Space::Param | Space::Shared)) => Number,
        Load | Atom if operand(0)?.is_buffer() => Number,
        Load | Atom if opcode.space == Some(Space::Global) && operand(0)?.is_number() => Number,
        Load | Atom => Unknown,
        _ if opcode.ty.is_some_and(|ty| ty.is_float()) => Number,
        Mov if instruction.operands.len() == 1 => operand(0)?,
        // LLVM writes a sum as `or` where it knows that no bit carries.
        Add | Or => operand(0)?.plus(operand(1)?),
        Sub if operand(1)?.is_number() => operand(0)?.plus(Number),
        Selp => match (operand(0), operand(1)) {
            (Some(first), Some(second)) => first.either(second),
            (first, second) => first.or(second)?,
        },
        And if instruction.operands.iter().any(is_narrow_mask) => Number,
        Shl | Shr | MulLo | MulHi | Div | Rem => operand(0)?.scaled().plus(operand(1)?.scaled()),
        MadLo | MadWide => operand(0)?.scaled().plus(operand(1)?.scaled()).plus(operand(2)?),
        _ => {
            let mut known = instruction.operands.iter().filter_map(|operand| facts.get(*operand));
            if known.all(Provenance::is_number) { Number } else { Unknown }
        }
    })
}
