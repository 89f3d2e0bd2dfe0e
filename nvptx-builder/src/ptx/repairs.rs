//! Code that LLVM or the assembler gets wrong.

use std::collections::HashSet;

use super::function::Function;
use super::instruction::{ptx, registers};

/// The device library defines these, possibly after their first use.
pub const DECLARATIONS: &str = "\
.visible .func (.param .b32 func_retval0) warpweft_remainder_f32(.param .b32 x, .param .b32 y);
.visible .func (.param .b64 func_retval0) warpweft_remainder_f64(.param .b64 x, .param .b64 y);";

const TRUNCATE: &str = "warpweft.truncate.";

/// Whether a function's text has anything that [`repair`] changes.
pub fn may_need(text: &str) -> bool {
    ["cvt.rzi.f", TRUNCATE, "mov.b64 \t{"].iter().any(|sign| text.contains(sign))
}

pub fn repair(function: &mut Function) {
    make_remainders_exact(function);
    shift_instead_of_unpacking(function);
}

/// LLVM computes `x % y` as `x - trunc(x / y) * y`, which is wrong once the quotient is rounded.
/// Nothing else of its own truncates a float, since the device library's `trunc` is a note.
fn make_remainders_exact(function: &mut Function) {
    let mut quotients = HashSet::new();
    function.rewrite(|_, mut instruction| {
        let (bits, operands) = (instruction.bits(), &instruction.operands);
        let is_quotient = |position: usize| quotients.contains(&operands[position]);
        match instruction.operation() {
            "cvt" if instruction.opcode.starts_with("cvt.rzi.f") => _ = quotients.insert(operands[0].clone()),
            "neg" if is_quotient(1) => _ = quotients.insert(operands[0].clone()),
            "fma" if is_quotient(1) || is_quotient(2) => {
                let (result, x, y) = (&operands[0], &operands[3], &operands[if is_quotient(1) { 2 } else { 1 }]);
                instruction = ptx!(
                    "{{ .param .b{bits} x; .param .b{bits} y; .param .b{bits} rest; \
                    st.param.b{bits} [x], {x}; st.param.b{bits} [y], {y}; \
                    call.uni (rest), warpweft_remainder_f{bits}, (x, y); ld.param.b{bits} {result}, [rest]; }}"
                );
            }
            // Its special case for an infinite divisor forgets an infinite dividend.
            "testp" if instruction.has_modifier("infinite") => instruction = ptx!("mov.pred {}, 0", operands[0]),
            _ if instruction.opcode.starts_with(TRUNCATE) => instruction.opcode = format!("cvt.rzi.f{bits}.f{bits}"),
            _ => {}
        }
        vec![instruction]
    });
}

/// LLVM takes an upper half by unpacking: `mov.b64 {_, high}, product`. In a loop, `ptxas` 13.0 then
/// turns `high(a * i) * b` into `i * high(a * b)`. It is right about a shift, which costs no more.
fn shift_instead_of_unpacking(kernel: &mut Function) {
    kernel.rewrite(|kernel, unpack| {
        let is_unpack = unpack.opcode == "mov.b64" && unpack.guard.is_none();
        let halves = unpack.operands.first().and_then(|halves| halves.strip_prefix('{'));
        let Some((low, high)) = halves
            .and_then(|halves| halves.split_once(','))
            .filter(|(_, high)| is_unpack && !high.contains(','))
        else {
            return vec![unpack];
        };
        let (whole, shifted) = (&unpack.operands[1], kernel.fresh("%rd"));
        let low = registers(low).map(|low| ptx!("cvt.u32.u64 {low}, {whole}"));
        let high = registers(high).flat_map(|high| {
            [ptx!("shr.u64 {shifted}, {whole}, 32"), ptx!("cvt.u32.u64 {high}, {shifted}")]
        });
        low.chain(high).collect()
    });
}
