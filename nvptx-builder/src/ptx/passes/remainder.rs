//! Makes `%` on floats exact.
//!
//! LLVM writes `x % y` as `x - trunc(x / y) * y`, which is wrong once the quotient is rounded, and
//! then picks `x` if `y` is infinite, which is wrong if `x` is too. Nothing else of its own rounds a
//! float towards zero, since the device library's `trunc` is a note. So each such rounding must be
//! part of that pattern, with any of its signs moved, or the build fails.

use std::collections::HashMap;

use anyhow::{Context, Result};

use crate::ptx::analysis::Definitions;
use crate::ptx::ir::{
    Code, Comparison, Function, Instruction, Mnemonic, Opcode, Operand, Rounding, Type, Value, ptx,
};

pub const CHANGED: &str = "this toolchain's LLVM writes `%` on floats in a form that Warpweft cannot make exact: use a version of Rust that Warpweft supports";

#[derive(Clone, Copy)]
struct Remainder {
    ty: Type,
    dividend: Operand,
    /// Without its sign, which does not matter. `None` is one.
    divisor: Option<Operand>,
}

/// Returns how many there were.
pub fn make_exact(function: &mut Function) -> Result<usize> {
    let is_truncation = |instruction: &&Instruction| {
        instruction.opcode().is_some_and(|opcode| {
            opcode.rounding == Some(Rounding::WholeTowardsZero)
                && opcode.ty.is_some_and(Type::is_float)
        })
    };
    let truncations: Vec<_> = function.instructions().filter(is_truncation).collect();
    if truncations.is_empty() {
        return Ok(0);
    }
    let (matcher, mut remainders) = (Matcher::new(function), HashMap::new());
    for truncation in truncations {
        let (quotient, ratio) = (truncation.results[0], truncation.operands[0]);
        for user in matcher.users_past_signs(quotient) {
            let (result, remainder) = matcher.remainder(user, quotient, ratio).context(CHANGED)?;
            remainders.insert(result, remainder);
        }
    }
    let picks: HashMap<_, _> = function
        .instructions()
        .filter_map(|pick| Some((*pick.results.first()?, matcher.picked(pick, &remainders)?)))
        .collect();
    function.rewrite(|code, instruction| match instruction.results.first() {
        Some(result) if let Some(remainder) = remainders.get(result) => {
            remainder.write(code, *result)
        }
        Some(result) if let Some(exact) = picks.get(result) => code.copy(*result, *exact),
        _ => code.push(instruction),
    });
    function.simplify();
    Ok(remainders.len())
}

struct Matcher<'a> {
    function: &'a Function,
    definitions: Definitions,
    users: Vec<Vec<&'a Instruction>>,
}

impl<'a> Matcher<'a> {
    fn new(function: &'a Function) -> Self {
        let mut users = function.for_each_value(Vec::new());
        for instruction in function.instructions() {
            instruction.uses().for_each(|used| users[used.index()].push(instruction));
        }
        Self { function, definitions: Definitions::of(function), users }
    }

    fn users_past_signs(&self, value: Value) -> Vec<&'a Instruction> {
        let past = |user: &&'a Instruction| match user.is(Mnemonic::Neg) {
            true => self.users_past_signs(user.results[0]),
            false => vec![*user],
        };
        self.users[value.index()].iter().flat_map(past).collect()
    }

    fn definition(&self, operand: Operand) -> Option<(Opcode, &'a [Operand])> {
        let instruction = self.definitions.instruction(self.function, operand)?;
        Some((instruction.opcode()?, &instruction.operands))
    }

    /// The same for any two operands that differ at most in their signs.
    fn magnitude(&self, operand: Operand) -> Operand {
        match (operand, self.definition(operand)) {
            (Operand::F32(bits), _) => Operand::F32(bits << 1 >> 1),
            (Operand::F64(bits), _) => Operand::F64(bits << 1 >> 1),
            (
                _,
                Some((
                    Opcode { mnemonic: Mnemonic::Neg | Mnemonic::Abs | Mnemonic::Mov, .. },
                    [inner],
                )),
            ) => self.magnitude(*inner),
            _ => operand,
        }
    }

    fn is_about(&self, operand: Operand, number: f32) -> bool {
        [Operand::F32(number.to_bits()), Operand::F64(f64::from(number).to_bits())]
            .contains(&self.magnitude(operand))
    }

    /// The value that is meant to be a remainder, if `user` makes one of the `quotient` that was
    /// rounded from `ratio`.
    fn remainder(
        &self,
        user: &Instruction,
        quotient: Value,
        ratio: Operand,
    ) -> Option<(Value, Remainder)> {
        let (Opcode { mnemonic, ty: Some(ty), .. }, mut result) = (user.opcode()?, user.results[0])
        else {
            return None;
        };
        let [first, second, ref addend @ ..] = user.operands[..] else { return None };
        let other = if self.magnitude(first) == quotient.into() { second } else { first };
        let (dividend, divisor) = match (mnemonic, addend) {
            (Mnemonic::Fma, [addend]) => (*addend, Some(other)),
            (Mnemonic::Add, []) => (other, None),
            (Mnemonic::Sub, []) if other == first => (other, None),
            // Adding a dividend of minus zero changes nothing.
            (Mnemonic::Mul, []) => {
                let negation = self.users[result.index()].iter().find(|it| it.is(Mnemonic::Neg));
                result = negation.map_or(result, |negation| negation.results[0]);
                (
                    if ty == Type::F32 { Operand::F32(1 << 31) } else { Operand::F64(1 << 63) },
                    Some(other),
                )
            }
            _ => return None,
        };
        let is = |first, second| self.magnitude(first) == self.magnitude(second);
        let is_their_ratio = match (divisor, self.definition(self.magnitude(ratio))) {
            (None, _) => is(ratio, dividend),
            (Some(divisor), Some((opcode, operands))) => match (opcode.mnemonic, operands) {
                (Mnemonic::Div, &[x, y]) => is(x, dividend) && is(y, divisor),
                (Mnemonic::Rcp, &[y]) => self.is_about(dividend, 1.0) && is(y, divisor),
                // A constant divisor may become a factor, and a factor of two a sum.
                (Mnemonic::Mul | Mnemonic::Add | Mnemonic::Sub, _) => {
                    self.magnitude(divisor).bits().is_some()
                }
                _ => false,
            },
            _ => false,
        };
        is_their_ratio.then_some((result, Remainder { ty, dividend, divisor }))
    }

    /// The remainder that `pick` chooses unless its divisor is infinite.
    fn picked(&self, pick: &Instruction, remainders: &HashMap<Value, Remainder>) -> Option<Value> {
        let (true, &[dividend, Operand::Value(result), test]) =
            (pick.is(Mnemonic::Selp), &pick.operands[..])
        else {
            return None;
        };
        let remainder = remainders.get(&result)?;
        let tested = match self.definition(test)? {
            (Opcode { mnemonic: Mnemonic::TestInfinite, .. }, [tested]) => tested,
            (Opcode { comparison: Some(Comparison::Eq), .. }, [tested, bound])
                if self.is_about(*bound, f32::INFINITY) =>
            {
                tested
            }
            _ => return None,
        };
        let original = |operand| self.definitions.original(self.function, operand);
        let is_its_own = self.magnitude(*tested) == self.magnitude(remainder.divisor?)
            && original(dividend) == original(remainder.dividend);
        is_its_own.then_some(result)
    }
}

impl Remainder {
    fn write(self, code: &mut Code, result: Value) {
        let (ty, bits) = (self.ty.text(), self.ty.bits());
        let Some(divisor) = self.divisor else {
            let whole = code.value(ptx!(&*format!("cvt.rzi.{ty}.{ty}"), self.dividend));
            let fraction = code.value(ptx!(&*format!("sub.rn.{ty}"), self.dividend, whole));
            return code.assign(result, ptx!(&*format!("copysign.{ty}"), self.dividend, fraction));
        };
        let word = if bits == 32 { Type::B32 } else { Type::B64 };
        let arguments = [(word, self.dividend), (word, divisor)];
        let call = code.call(&format!("warpweft_remainder_{ty}"), &arguments, Some(word));
        code.assign(result, call);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    const QUOTIENT: &str = "ld.b32 %r1, [%keys]; ld.b32 %r2, [%table];
        div.rn.f32 %r3, %r1, %r2; cvt.rzi.f32.f32 %r4, %r3;";

    #[test]
    fn only_the_test_for_infinity_of_a_remainder_goes() {
        let sample = Sample::new(&format!(
            "{QUOTIENT} neg.f32 %r5, %r4; fma.rn.f32 %r6, %r5, %r2, %r1;
            testp.infinite.f32 %p1, %r2; selp.f32 %r7, %r1, %r6, %p1;
            testp.infinite.f32 %p2, %r7; selp.f32 %r8, %r2, %r7, %p2; st.b32 [%own], %r8"
        ));
        let after = sample.after(|kernel| assert_eq!(make_exact(kernel).unwrap(), 1));
        assert!(after.has_in_order(["warpweft_remainder_f32", "testp.infinite", "selp"]));
        assert_eq!((after.count("testp"), after.count("div.")), (1, 0));
    }

    #[test]
    fn another_expansion_fails_the_build() {
        let body = format!("{QUOTIENT} max.f32 %r5, %r4, %r2; st.b32 [%own], %r5");
        assert_eq!(make_exact(&mut Sample::new(&body).0).unwrap_err().to_string(), CHANGED);
        let none = Sample::new("put %i").0;
        assert_eq!(super::super::check_remainder(none).unwrap_err().to_string(), CHANGED);
    }
}
