//! Avoids a form that the assembler gets wrong.
//!
//! LLVM takes an upper half by unpacking: `mov.b64 {_, high}, product`. In a loop, `ptxas` 13.0 then
//! turns `high(a * i) * b` into `i * high(a * b)`. It is right about a shift, which costs no more.

use crate::ptx::ir::{Function, Opcode, ptx};

pub fn shift_instead(function: &mut Function) {
    let wide_move = Some(Opcode::from("mov.b64"));
    function.rewrite(|code, unpack| match (&unpack.results[..], &unpack.operands[..]) {
        (&[low, high], &[whole]) if unpack.opcode() == wide_move && unpack.guard.is_none() => {
            let shifted = code.value(ptx!("shr.u64", whole, 32));
            code.assign(low, ptx!("cvt.u32.u64", whole));
            code.assign(high, ptx!("cvt.u32.u64", shifted));
        }
        _ => code.push(unpack),
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    #[test]
    fn halves_come_from_a_shift() {
        let before = Sample::new(
            "mul.lo.s64 %rd1, %i, 30064771075; mov.b64 {%r1, %r2}, %rd1; sub.s32 %r1, %r2, %r1; st.b32 [%own], %r1",
        );
        let after = before.after(shift_instead);
        assert_eq!([&before, &after].map(|it| it.count("mov.b64 {")), [1, 0]);
        after.assert_means_the_same_as(&before);
    }
}
