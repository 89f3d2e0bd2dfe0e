//! Keeps subnormals in an atomic sum of `f32`s.
//!
//! On global memory, `atom.add.f32` takes a subnormal operand or result for zero. That changes nothing
//! unless the value to add is tiny: a larger one absorbs a subnormal, and cancels only to zero or to a
//! normal number. A tiny one is added by compare-and-swap.

use crate::ptx::ir::{
    AtomicOp, Code, Exit, Function, Instruction, Opcode, Operand, Order, Space, Type, ptx,
};

/// The bits of 2⁻¹⁰¹, half of whose last place is the least normal number or more.
const LEAST_SAFE: u32 = (127 - 101) << 23;

pub fn add_exactly(function: &mut Function) {
    let flushes = |instruction: &Instruction| {
        instruction.opcode().filter(|opcode| {
            (opcode.atomic, opcode.ty) == (Some(AtomicOp::Add), Some(Type::F32))
                && opcode.space != Some(Space::Shared)
                && instruction.results.len() == 1
        })
    };
    if function.instructions().all(|instruction| flushes(instruction).is_none()) {
        return;
    }
    function.rewrite(|code, add| {
        let Some(opcode) = flushes(&add) else { return code.push(add) };
        let size = code.value(ptx!("abs.f32", add.operands[1]));
        let mut is_tiny = code.value(ptx!("setp.lt.f32", size, Operand::F32(LEAST_SAFE)));
        if let Some(guard) = &add.guard {
            let runs = match guard.wanted {
                true => guard.predicate,
                false => code.value(ptx!("not.pred", guard.predicate)),
            };
            is_tiny = code.value(ptx!("and.pred", is_tiny, runs));
        }
        let [slow, fast, done] = [(); 3].map(|()| code.new_block());
        code.end(Exit::branch(is_tiny, slow, fast), slow);
        add_by_exchange(code, &add, opcode);
        code.end(Exit::jump(done), fast);
        code.push(add);
        code.end(Exit::jump(done), done);
    });
    function.restore_ssa();
    function.simplify();
}

fn add_by_exchange(code: &mut Code, add: &Instruction, opcode: Opcode) {
    let (address, old) = (add.operands[0], add.results[0]);
    let Opcode { space, scope, order, .. } = opcode;
    let load = Opcode { space, scope, .."ld.relaxed.gpu.b32".into() };
    let exchange =
        Opcode { atomic: Some(AtomicOp::CompareExchange), ty: Some(Type::B32), ..opcode };
    code.assign(old, ptx!(load, address).at(add.offset));
    let [attempt, swap, done] = [(); 3].map(|()| code.new_block());
    code.end(Exit::jump(attempt), attempt);
    let (expected, sum) =
        (code.value(ptx!("mov.b32", old)), code.value(ptx!("add.rn.f32", old, add.operands[1])));
    // Zeros are common, and would contend for nothing.
    let changes = code.value(ptx!("setp.ne.b32", sum, expected));
    let is_relaxed = order == Some(Order::Relaxed);
    code.end(if is_relaxed { Exit::branch(changes, swap, done) } else { Exit::jump(swap) }, swap);
    code.assign(old, ptx!(exchange, address, expected, sum).at(add.offset));
    let was_overtaken = code.value(ptx!("setp.ne.b32", old, expected));
    code.end(Exit::branch(was_overtaken, attempt, done), done);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::{Sample, THREADS};

    #[test]
    fn each_thread_adds_its_value_however_small() {
        let before = Sample::new("ld.b32 %r1, [%keys]; atom.relaxed.gpu.add.f32 %r2, [%out], %r1");
        let sum = |sample: &Sample, value: f32| {
            f32::from_bits(sample.run(&[value.to_bits()], &[]).unwrap()[0])
        };
        assert_eq!(sum(&before, 1e-42), 0.0);
        for value in [1e-42, f32::MIN_POSITIVE, 0.0, 0.5] {
            assert_eq!(sum(&before.after(add_exactly), value), value * THREADS as f32);
        }
    }
}
