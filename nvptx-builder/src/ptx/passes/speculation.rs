//! Straight-line copies of code, for running it before it is known to be wanted.

use std::collections::HashMap;

use crate::ptx::analysis::{Alignments, Bounds, Facts, Provenance};
use crate::ptx::ir::{BlockId, Code, Exit, Function, Instruction, Opcode, Operand, Value, ptx};

/// Tells which loads are harmless anywhere, given a test of their address.
pub struct Speculable {
    provenance: Facts<Provenance>,
    alignments: Alignments,
}

impl Speculable {
    pub fn in_kernel(kernel: &Function) -> Self {
        Self { provenance: Provenance::of_values(kernel), alignments: Alignments::of(kernel) }
    }

    /// The buffer of an invariant `load`, if it cannot fault wherever its first byte is inside that.
    pub fn bounds(&self, load: &Instruction) -> Option<Bounds> {
        let size = load.effects().needs_aligned_bytes.filter(|_| load.is_invariant_load())?;
        let Provenance::Invariant(Some(bounds)) = self.provenance.get(load.operands[0])? else {
            return None;
        };
        // The address is the buffer's plus whole elements, and so is the buffer's end.
        let parts = [load.operands[0], load.offset.into(), bounds.bytes];
        parts.into_iter().all(|part| self.alignments.is_multiple(part, size)).then_some(bounds)
    }
}

/// A value plus a constant.
pub type Address = (Operand, i64);

/// Writes the copies into a block of their own, with new values.
pub struct Speculation {
    pub block: BlockId,
    /// The copy of each original value, so far.
    names: HashMap<Value, Value>,
    offsets: HashMap<Value, Address>,
    /// The result of each expression that has been written.
    results: HashMap<(Opcode, Vec<Operand>), Value>,
}

impl Speculation {
    pub fn new(kernel: &mut Function) -> Self {
        let (names, offsets, results) = Default::default();
        Self { block: kernel.add_block(Vec::new(), Exit::Stop), names, offsets, results }
    }

    pub fn name(&self, original: Value) -> Value {
        self.names.get(&original).copied().unwrap_or(original)
    }

    pub fn operand(&self, original: Operand) -> Operand {
        original.value().map_or(original, |value| self.name(value).into())
    }

    pub fn has_copied(&self, original: Value) -> bool {
        self.names.contains_key(&original)
    }

    pub fn rename(&mut self, original: Value, copy: Value) {
        self.names.insert(original, copy);
    }

    /// The result of `instruction`, which is written unless it has been.
    pub fn compute(&mut self, kernel: &mut Function, instruction: Instruction) -> Value {
        let key = (instruction.opcode().expect("`ptx!` made it"), instruction.operands.clone());
        *self
            .results
            .entry(key)
            .or_insert_with(|| Code::at_end(kernel, self.block).value(instruction))
    }

    /// `first && second`, where `None` is true.
    pub fn and(&mut self, kernel: &mut Function, first: Option<Value>, second: Value) -> Value {
        first.map_or(second, |first| self.compute(kernel, ptx!("and.pred", first, second)))
    }

    /// Copies `instruction`. It then runs only if `guard` holds, and gives zero otherwise.
    pub fn copy(&mut self, kernel: &mut Function, instruction: &Instruction, guard: Option<Value>) {
        let mut copy = instruction.clone();
        copy.rename_uses(|used| self.name(used));
        for result in &mut copy.results {
            self.names.insert(*result, kernel.value_like(*result));
            *result = self.name(*result);
        }
        if let Some((root, offset)) = self.as_offset(kernel, &copy) {
            self.offsets.insert(copy.results[0], (root, offset));
            copy = Instruction {
                results: copy.results,
                line: copy.line,
                ..ptx!("add.s64", root, offset)
            };
        }
        kernel.blocks[self.block].code.push(match guard {
            Some(guard) => copy.when(guard).or_else(0),
            None => copy,
        });
    }

    fn split(&self, operand: Operand) -> Address {
        operand.value().and_then(|value| self.offsets.get(&value).copied()).unwrap_or((operand, 0))
    }

    /// Moves constants out of address arithmetic, so that neighbouring trips share the rest.
    fn as_offset(&mut self, kernel: &mut Function, instruction: &Instruction) -> Option<Address> {
        let [first @ Operand::Value(_), second] = instruction.operands[..] else { return None };
        let ((root, offset), opcode) = (self.split(first), instruction.opcode()?);
        match second {
            Operand::Integer(constant) if opcode == "add.s64".into() => {
                Some((root, offset.wrapping_add(constant)))
            }
            Operand::Value(_) if opcode == "add.s64".into() => {
                let (other, more) = self.split(second);
                Some((
                    self.compute(kernel, ptx!(opcode, root, other)).into(),
                    offset.wrapping_add(more),
                ))
            }
            Operand::Integer(bits @ 0..64) if opcode == "shl.b64".into() => {
                Some((self.compute(kernel, ptx!(opcode, root, second)).into(), offset << bits))
            }
            _ => None,
        }
    }

    /// What a copy of `load` would read now.
    pub fn address(&self, load: &Instruction) -> Address {
        let (root, offset) = self.split(self.operand(load.operands[0]));
        (root, offset.wrapping_add(load.offset))
    }

    /// A predicate that holds if `address` is within `bounds`, and so is the one `ahead` bytes past it.
    pub fn is_within(
        &mut self,
        kernel: &mut Function,
        bounds: Bounds,
        (root, offset): Address,
        ahead: u16,
    ) -> Value {
        let (start, bytes) = (self.operand(bounds.start), self.operand(bounds.bytes));
        let address = self.compute(kernel, ptx!("add.s64", root, offset));
        let position = self.compute(kernel, ptx!("sub.s64", address, start));
        let is_inside = self.compute(kernel, ptx!("setp.lt.u64", position, bytes));
        if ahead == 0 {
            return is_inside;
        }
        let room = self.compute(kernel, ptx!("sub.s64", bytes, position));
        let room = self.compute(kernel, ptx!("min.u64", room, 1 << 16));
        let room = self.compute(kernel, ptx!("cvt.u32.u64", room));
        let room = self.compute(kernel, ptx!("selp.b32", room, 0, is_inside));
        self.compute(kernel, ptx!("setp.gt.u32", room, u32::from(ahead)))
    }
}
