//! Lets each block combine its atomic operations on a small buffer in shared memory.
//!
//! Atomics on a few addresses run one after another, however large the GPU. If a stage does one kind
//! of operation to a buffer and never looks at a result, then no item can tell when they take effect.
//! So a block does them to a copy that starts as the operation's identity, and applies that at the end.

use std::collections::HashSet;

use warpweft_device::abi::notes::{Note, NoteKind};

use crate::ptx::analysis::{Dominators, Facts};
use crate::ptx::ir::{
    AtomicOp, Block, Class, Code, Function, Instruction, Mnemonic, Opcode, Operand, Order, Point,
    Scope, Space, Special, Value, Variable, ptx,
};

/// The longest buffer that gets a copy, and the most of its elements that one thread looks after.
const MOST_ELEMENTS: u32 = 1024;
const ELEMENTS_PER_THREAD: u32 = 4;
/// What the copies of one kernel may take: two of the largest.
const MOST_BYTES: u32 = 2 * copy_bytes(8);
/// A copy skips an element after each row of banks, so that a stride of a power of two is spread.
const ROW_BYTES: u32 = 128;

const fn copy_bytes(element: u32) -> u32 {
    let bytes = MOST_ELEMENTS * element;
    bytes + bytes / ROW_BYTES * element
}

/// One buffer's copy.
struct Aggregate {
    name: String,
    /// The pointers into the buffer, which all follow from `base`.
    pointers: Facts<bool>,
    base: Value,
    /// The buffer's size if it is small enough for a copy, and otherwise zero.
    limit: Value,
    opcode: Opcode,
    identity: i64,
}

/// Returns whether any buffer got a copy.
pub fn combine_in_blocks(kernel: &mut Function) -> bool {
    let starts = kernel.points().filter(|(_, note)| note.is_note(NoteKind::AtomicsStart));
    let starts: Vec<_> = starts.map(|(point, note)| (point, note.results[0])).collect();
    let (mut aggregates, mut bytes) = (Vec::new(), 0);
    for (start, base) in starts {
        let pointers = Facts::marks(kernel, |step, marks| {
            step.results == [base]
                || step.is_pure() && !step.is(Mnemonic::Setp) && marks.has_any_use_of(step)
        });
        let is_taken = |user: &Instruction| {
            aggregates.iter().any(|it: &Aggregate| it.pointers.has_any_use_of(user))
        };
        if let Some(opcode) = sole_operation(kernel, start, &pointers, is_taken)
            && let Some(identity) = identity(opcode)
            && bytes + copy_bytes(opcode.access_bytes()) <= MOST_BYTES
        {
            let (name, size) =
                (format!("aggregate_{}", aggregates.len()), copy_bytes(opcode.access_bytes()));
            kernel.variables.push(Variable::shared(&name, 8, size));
            aggregates.push(Aggregate {
                name,
                pointers,
                base,
                limit: kernel.new_value(Class::Bits64),
                opcode,
                identity,
            });
            bytes += size;
        }
    }
    kernel.rewrite(|code, instruction| {
        let is_its = |it: &&Aggregate| {
            instruction.results == [it.base] || it.pointers.has_any_use_of(&instruction)
        };
        match (aggregates.iter().find(is_its), instruction.note()) {
            (Some(aggregate), Some(Note::AtomicsStart { pointer, bytes })) => {
                aggregate.start(code, pointer, bytes)
            }
            (Some(aggregate), Some(Note::AtomicsEnd { .. })) => aggregate.end(code),
            (Some(aggregate), _) if !instruction.is_pure() => aggregate.apply(code, instruction),
            _ => code.push(instruction),
        }
    });
    !aggregates.is_empty()
}

/// The one atomic operation that is done through these pointers, if nothing else is and none of its
/// results is used.
fn sole_operation(
    kernel: &Function,
    start: Point,
    pointers: &Facts<bool>,
    is_taken: impl Fn(&Instruction) -> bool,
) -> Option<Opcode> {
    let (used, dominators): (HashSet<_>, _) =
        (kernel.blocks.iter().flat_map(Block::uses).collect(), Dominators::of(kernel));
    let mut sole = None;
    for (point, user) in
        kernel.points().filter(|(_, user)| !user.is_pure() && pointers.has_any_use_of(user))
    {
        (dominators.precedes(start, point) && !is_taken(user)).then_some(())?;
        if !user.is_note(NoteKind::AtomicsEnd) {
            let (opcode, &[_, value]) = (user.opcode()?, &user.operands[..]) else { return None };
            let is_unobserved = opcode.mnemonic == Mnemonic::Atom
                && (opcode.order, opcode.space) == (Some(Order::Relaxed), Some(Space::Global))
                && user.guard.is_none()
                && !used.contains(&user.results[0])
                && !pointers.has(value);
            (is_unobserved && *sole.get_or_insert(opcode) == opcode).then_some(())?;
        }
    }
    // Inline PTX may look at any memory in between.
    sole.filter(|_| !kernel.instructions().any(Instruction::is_opaque))
}

fn identity(opcode: Opcode) -> Option<i64> {
    let ty = opcode.ty?;
    let (ones, sign) = (u64::MAX >> (64 - ty.bits()), 1u64 << (ty.bits() - 1));
    let bits = match opcode.atomic? {
        AtomicOp::Add if ty.is_float() => sign,
        AtomicOp::Max if ty.is_signed() => sign,
        AtomicOp::Min if ty.is_signed() => sign - 1,
        AtomicOp::Min | AtomicOp::And => ones,
        AtomicOp::Add | AtomicOp::Max | AtomicOp::Or | AtomicOp::Xor => 0,
        AtomicOp::Exchange | AtomicOp::CompareExchange => return None,
    };
    Some(bits as i64)
}

impl Aggregate {
    /// `opcode` on words as wide as an element.
    fn sized(&self, opcode: &str) -> Opcode {
        Opcode::from(&*format!("{opcode}.b{}", 8 * self.opcode.access_bytes()))
    }

    /// Whether the copy has the element that is `offset` bytes into the buffer, and its address there.
    fn locate(&self, code: &mut Code, offset: Value) -> (Value, Value) {
        let (narrow, start) =
            (code.value(ptx!("cvt.u32.u64", offset)), code.shared_address(&self.name));
        let row = code.value(ptx!("shr.u32", narrow, ROW_BYTES.ilog2()));
        let padded = code.value(ptx!("mad.lo.u32", row, self.opcode.access_bytes(), narrow));
        (
            code.value(ptx!("setp.lt.u64", offset, self.limit)),
            code.value(ptx!("add.u32", padded, start)),
        )
    }

    /// The offset of each element that the thread looks after.
    fn own_offsets(&self, code: &mut Code) -> Vec<Value> {
        let [thread, threads] =
            [Special::Thread, Special::Threads].map(|it| code.value(ptx!("mov.u32", it)));
        let offset = |turn| {
            let element = code.value(ptx!("mad.lo.u32", threads, turn, thread));
            code.value(ptx!("mul.wide.u32", element, self.opcode.access_bytes()))
        };
        (0..ELEMENTS_PER_THREAD).map(offset).collect()
    }

    fn meet(&self, code: &mut Code) {
        let has_copy = code.value(ptx!("setp.ne.u64", self.limit, 0));
        code.push(ptx!("barrier.sync", 0).when(has_copy));
    }

    fn start(&self, code: &mut Code, pointer: Operand, bytes: Operand) {
        let threads = code.value(ptx!("mov.u32", Special::Threads));
        let served = code.value(ptx!("mul.lo.u32", threads, ELEMENTS_PER_THREAD));
        let elements = code.value(ptx!("min.u32", served, MOST_ELEMENTS));
        let room = code.value(ptx!("mul.wide.u32", elements, self.opcode.access_bytes()));
        let fits = code.value(ptx!("setp.le.u64", bytes, room));
        code.assign(self.limit, ptx!("selp.b64", bytes, 0, fits));
        code.copy(self.base, pointer);
        for offset in self.own_offsets(code) {
            let (has_it, address) = self.locate(code, offset);
            code.push(ptx!(self.sized("st.shared"), address, self.identity).when(has_it));
        }
        self.meet(code);
    }

    fn apply(&self, code: &mut Code, atomic: Instruction) {
        let distance = code.value(ptx!("sub.s64", atomic.operands[0], self.base));
        let offset = code.value(ptx!("add.s64", distance, atomic.offset));
        let (has_it, address) = self.locate(code, offset);
        let in_block =
            Opcode { space: Some(Space::Shared), scope: Some(Scope::Block), ..self.opcode };
        code.value(ptx!(in_block, address, atomic.operands[1]).when(has_it));
        code.push(atomic.unless(has_it));
    }

    fn end(&self, code: &mut Code) {
        self.meet(code);
        for offset in self.own_offsets(code) {
            let (has_it, address) = self.locate(code, offset);
            let part = code
                .value(ptx!(self.sized("ld.shared"), address).when(has_it).or_else(self.identity));
            let counts = code.value(ptx!(self.sized("setp.ne"), part, self.identity));
            let element = code.value(ptx!("add.s64", self.base, offset));
            code.value(ptx!(self.opcode, element, part).when(counts));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    /// Whether `%out` gets a copy, in a kernel that must mean the same afterwards. `%rd3` is a bin.
    fn is_combined(bytes: u32, atomics: &str) -> bool {
        let before = Sample::new(&format!(
            "warpweft.atomics_start %rd1, %out, {bytes}; and.b64 %rd2, %i, 12; add.s64 %rd3, %rd1, %rd2;
            cvt.u32.u64 %r1, %i; {} warpweft.atomics_end %rd1",
            atomics.replace("atom.", "atom.relaxed.gpu.")
        ));
        let after = before.after(combine_in_blocks);
        after.assert_means_the_same_as(&before);
        after.count("atom.relaxed.cta.shared") > 0
    }

    #[test]
    fn one_operation_goes_through_a_copy_if_the_buffer_is_small() {
        for operation in ["add.u32", "max.s32", "or.b32", "xor.b32"] {
            for bytes in [16, 1 << 20] {
                let atomics = format!("add.u32 %r1, %r1, 1; atom.{operation} %r2, [%rd3], %r1;");
                assert!(is_combined(bytes, &atomics), "{operation}");
            }
        }
    }

    #[test]
    fn what_an_item_could_observe_does_not() {
        let add = "atom.add.u32 %r2, [%rd3], %r1;";
        for more in [
            "st.b32 [%own+0], %r2;",
            "atom.or.b32 %r3, [%rd3], 64;",
            "ld.b32 %r3, [%rd3]; st.b32 [%own], %r3;",
        ] {
            assert!(!is_combined(16, &format!("{add} {more}")), "{more}");
        }
    }
}
