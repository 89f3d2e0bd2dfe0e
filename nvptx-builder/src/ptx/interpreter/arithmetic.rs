//! What each instruction computes. A register holds its bits at the low end of a `u64`.

use crate::ptx::ir::Mnemonic::*;
use crate::ptx::ir::{AtomicOp, Comparison, Opcode, Rounding, Space, Type};

/// The low bits of `word` that a `ty` has, with its sign or with zeros above them.
#[inline]
pub fn extended(word: u64, ty: Type) -> u64 {
    let spare = 64 - ty.bits();
    if ty.is_signed() { ((word << spare) as i64 >> spare) as u64 } else { word << spare >> spare }
}

/// `None` if the instruction is not known.
#[inline]
pub fn evaluate(opcode: &Opcode, operands: [u64; 4], carry: &mut bool) -> Option<u64> {
    let ([first, second, third, _], ty) = (operands, opcode.ty?);
    match opcode.mnemonic {
        Mov => Some(extended(first, ty)),
        Selp => Some(extended(if third & 1 == 1 { first } else { second }, ty)),
        Cvt => convert(opcode, first),
        _ if ty == Type::F32 => single(opcode, [first, second, third]),
        _ if ty == Type::F64 => double(opcode, [first, second, third]),
        _ if ty == Type::F16 => None,
        _ => integer(opcode, ty, operands, carry),
    }
}

fn number(word: u64, ty: Type) -> i128 {
    if ty.is_signed() { (extended(word, ty) as i64).into() } else { extended(word, ty).into() }
}

fn compare<T: PartialOrd>(comparison: Comparison, a: T, b: T) -> u64 {
    use Comparison::*;
    let holds = match (a.partial_cmp(&b), comparison) {
        (None, _) => matches!(comparison, Equ | Neu | Ltu | Leu | Gtu | Geu | Nan),
        (Some(order), Eq | Equ) => order.is_eq(),
        (Some(order), Ne | Neu) => order.is_ne(),
        (Some(order), Lt | Ltu) => order.is_lt(),
        (Some(order), Le | Leu) => order.is_le(),
        (Some(order), Gt | Gtu) => order.is_gt(),
        (Some(order), Ge | Geu) => order.is_ge(),
        (Some(_), Numbers | Nan) => comparison == Numbers,
    };
    holds.into()
}

#[inline]
fn integer(opcode: &Opcode, ty: Type, operands: [u64; 4], carry: &mut bool) -> Option<u64> {
    let (bits, [first, second, third, fourth]) = (ty.bits(), operands);
    let (a, b, all) = (number(first, ty), number(second, ty), u64::MAX >> (64 - bits));
    let (shift, funnel) = ((second as u32).min(bits), second << 32 | first & all);
    let mut carried = |total: i128, sets: bool| {
        *carry = if sets { total >> bits != 0 } else { *carry };
        total
    };
    let (x, y) = (i128::from(first & all), i128::from(second & all));
    let result = match opcode.mnemonic {
        Setp => return Some(compare(opcode.comparison?, a, b)),
        MulWide => return Some((a * b) as u64 & u64::MAX >> (64 - 2 * bits)),
        MadWide => return Some(((a * b) as u64).wrapping_add(third) & u64::MAX >> (64 - 2 * bits)),
        Add => a + b,
        Sub => a - b,
        MulLo => a.wrapping_mul(b),
        MadLo => a.wrapping_mul(b).wrapping_add(third.into()),
        MulHi => a.wrapping_mul(b) >> bits,
        Div => a.checked_div(b).unwrap_or(-1),
        Rem => a.checked_rem(b).unwrap_or(-1),
        Abs => a.abs(),
        Neg => -a,
        Min => a.min(b),
        Max => a.max(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not => !a,
        Shl => a << shift,
        Shr => a >> shift,
        Popc => (first & all).count_ones().into(),
        Clz => ((first & all).leading_zeros() + bits - 64).into(),
        Brev => (first.reverse_bits() >> (64 - bits)).into(),
        FunnelLeft => (funnel << (third % 32) >> 32).into(),
        FunnelRight => (funnel >> (third % 32)).into(),
        ClampedFunnelLeft => (funnel << (third as u32).min(32) >> 32).into(),
        ClampedFunnelRight => (funnel >> (third as u32).min(32)).into(),
        Bfe => match (u32::from(second as u8).min(bits), u32::from(third as u8).min(bits)) {
            (_, 0) => 0,
            (start, len) if ty.is_signed() => a >> start << (128 - len) >> (128 - len),
            (start, len) => a >> start & ((1 << len) - 1),
        },
        Bfi => {
            let (start, len) =
                (u32::from(third as u8).min(bits), u32::from(fourth as u8).min(bits));
            let field = ((1i128 << len) - 1) << start;
            a << start & field | b & !field
        }
        Prmt => (0..4).fold(0, |word, place| {
            let selector = third >> (4 * place);
            let byte = (funnel >> (8 * (selector % 8))) as u8;
            word | i128::from(if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 })
                << (8 * place)
        }),
        AddSettingCarry => carried(x + y, true),
        SubSettingCarry => carried(x - y, true),
        AddCarry | AddCarrySettingCarry | SubCarry | SubCarrySettingCarry => {
            let more = y + i128::from(*carry);
            let total = if matches!(opcode.mnemonic, AddCarry | AddCarrySettingCarry) {
                x + more
            } else {
                x - more
            };
            *carry = if matches!(opcode.mnemonic, AddCarry | SubCarry) {
                *carry
            } else {
                total >> bits != 0
            };
            total
        }
        _ => return None,
    };
    Some(result as u64 & all)
}

macro_rules! floats {
    ($($name:ident $float:ident $bits:ident;)*) => {$(
        fn $name(opcode: &Opcode, operands: [u64; 3]) -> Option<u64> {
            let flushed = |x: $float| if opcode.flushes_subnormals && x.is_subnormal() { (0.0 as $float).copysign(x) } else { x };
            let [a, b, c] = operands.map(|word| flushed($float::from_bits(word as $bits)));
            let result = match opcode.mnemonic {
                Setp => return Some(compare(opcode.comparison?, a, b)),
                TestInfinite => return Some(a.is_infinite().into()),
                Add => a + b,
                Sub => a - b,
                Mul => a * b,
                Div => a / b,
                Fma => a.mul_add(b, c),
                Abs => a.abs(),
                Neg => -a,
                Min | Max if a == b => if a.is_sign_negative() == (opcode.mnemonic == Min) { a } else { b },
                Min => a.min(b),
                Max => a.max(b),
                Copysign => b.copysign(a),
                Sqrt => a.sqrt(),
                Rcp => a.recip(),
                Rsqrt => a.sqrt().recip(),
                Ex2 => a.exp2(),
                Lg2 => a.log2(),
                Sin => a.sin(),
                Cos => a.cos(),
                _ => return None,
            };
            Some(flushed(result).to_bits().into())
        }
    )*};
}
floats! { single f32 u32; double f64 u64; }

fn convert(opcode: &Opcode, word: u64) -> Option<u64> {
    let (to, from) = (opcode.ty?, opcode.source?);
    let real = match from {
        Type::F16 => half::f16::from_bits(word as u16).to_f64(),
        Type::F32 => f32::from_bits(word as u32).into(),
        Type::F64 => f64::from_bits(word),
        _ => {
            return match to {
                Type::F16 => None,
                Type::F32 => Some((number(word, from) as f32).to_bits().into()),
                Type::F64 => Some((number(word, from) as f64).to_bits()),
                _ => Some(extended(extended(word, from), to)),
            };
        }
    };
    let rounded = match opcode.rounding {
        Some(Rounding::NearestWhole) => real.round_ties_even(),
        Some(Rounding::WholeTowardsZero) => real.trunc(),
        Some(Rounding::WholeBelow) => real.floor(),
        Some(Rounding::WholeAbove) => real.ceil(),
        _ => real,
    };
    Some(match to {
        Type::F16 => half::f16::from_f64(rounded).to_bits().into(),
        Type::F32 => (rounded as f32).to_bits().into(),
        Type::F64 => rounded.to_bits(),
        _ if to.is_signed() => {
            (rounded as i128).clamp(-1 << (to.bits() - 1), (1 << (to.bits() - 1)) - 1) as u64
        }
        _ => (rounded as i128).clamp(0, (1 << to.bits()) - 1) as u64,
    })
}

/// What an atomic leaves in memory.
pub fn atomic(operation: AtomicOp, ty: Type, space: Space, [old, value, other]: [u64; 3]) -> u64 {
    let mnemonic = match operation {
        AtomicOp::Exchange => return value,
        AtomicOp::CompareExchange => return if old == extended(value, ty) { other } else { old },
        AtomicOp::Add => Add,
        AtomicOp::Min => Min,
        AtomicOp::Max => Max,
        AtomicOp::And => And,
        AtomicOp::Or => Or,
        AtomicOp::Xor => Xor,
    };
    let flushes_subnormals = ty == Type::F32 && space == Space::Global;
    let opcode = Opcode { ty: Some(ty), flushes_subnormals, ..Opcode::new(mnemonic) };
    evaluate(&opcode, [old, value, 0, 0], &mut false).unwrap_or(old)
}
