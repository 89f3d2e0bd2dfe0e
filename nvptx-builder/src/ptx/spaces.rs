//! Turns generic loads and stores into global or shared ones, by following each address back to its buffer.
//! Loads of what the launch never writes become `ld.global.nc`, which `hoist` may then remove.

use std::collections::HashMap;

use super::function::{Function, register_type};
use super::instruction::{Instruction, ptx, registers};

/// A kernel's dynamic shared memory, which holds either its teams' arrays or what `hoist` keeps.
pub const DYNAMIC: &str = "warpweft_dynamic";

#[derive(Clone, Copy, PartialEq)]
enum Origin<'a> {
    /// Owes nothing to a buffer's address.
    Plain,
    /// Nothing, or the null that stands for `None` beside a reference.
    Zero,
    /// With the buffer's address and size, if it is always the same one.
    Constant(Option<[&'a str; 2]>),
    Global,
    Shared,
    /// Owes something to one, but may point anywhere.
    Mixed,
}

impl Origin<'_> {
    fn either(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Zero, origin) | (origin, Self::Zero) => origin,
            (Self::Constant(_), Self::Constant(_)) => Self::Constant(None),
            (Self::Constant(_), Self::Global) | (Self::Global, Self::Constant(_)) => Self::Global,
            _ => Self::Mixed,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Plain | Self::Zero, Self::Plain | Self::Zero) => Self::Plain,
            (Self::Plain | Self::Zero, origin) | (origin, Self::Plain | Self::Zero) => origin,
            _ => Self::Mixed,
        }
    }
}

pub fn resolve(kernel: &mut Function) {
    let original: Vec<_> = kernel.instructions().cloned().collect();
    let origins = origins(&original);
    let stays_generic =
        original.iter().any(|instruction| lets_shared_escape(instruction, &origins));
    kernel.rewrite(|kernel, mut instruction| {
        if matches!(instruction.opcode.as_str(), "warpweft.global" | "warpweft.constant") {
            instruction.opcode = "mov.b64".into();
            instruction.operands.truncate(2);
        }
        if instruction.opcode == "warpweft.parameter" {
            let to = &instruction.operands[0];
            return vec![
                ptx!("mov.b64 {to}, {}_param_0", kernel.name),
                ptx!("cvta.param.u64 {to}, {to}"),
            ];
        }
        if instruction.opcode == "warpweft.shared" {
            let opcode = if stays_generic { "cvta.shared.u64" } else { "mov.u64" };
            return vec![ptx!("{opcode} {}, {DYNAMIC}", instruction.operands[0])];
        }
        let address = instruction.operands.iter().find(|operand| operand.starts_with('['));
        let origin = address.and_then(|address| origins.get(registers(address).next()?));
        // A generic access has nothing between its operation and its vector size or type.
        let is_generic = instruction
            .opcode
            .split('.')
            .skip(1)
            .all(|modifier| modifier.ends_with(|last: char| last.is_ascii_digit()));
        let is_generic_atomic = instruction.operation() == "atom"
            && !instruction.has_modifier("global")
            && !instruction.has_modifier("shared");
        let space = match (instruction.operation(), origin) {
            ("ld", Some(Origin::Constant(buffer))) if is_generic => {
                instruction.buffer = buffer.map(|operands| operands.map(String::from));
                ".global.nc"
            }
            ("ld" | "st", Some(Origin::Global)) if is_generic => ".global",
            ("atom", Some(Origin::Global)) if is_generic_atomic => ".global",
            ("ld" | "st" | "atom", Some(Origin::Shared)) if is_generic || is_generic_atomic => {
                if stays_generic {
                    return through_generic(kernel, instruction);
                }
                ".shared"
            }
            _ => return vec![instruction],
        };
        instruction.opcode.insert_str(instruction.operation().len(), space);
        // A widening load is split, so that a value kept across trips takes one register.
        let target = instruction.operands[0].clone();
        if instruction.operation() == "ld"
            && instruction.bits() == 32
            && target.starts_with('%')
            && register_type(&target) == "b64"
        {
            let (narrow, sign) =
                (kernel.fresh("%r"), if instruction.has_modifier("s32") { 's' } else { 'u' });
            instruction.operands[0].clone_from(&narrow);
            return vec![instruction, ptx!("cvt.{sign}64.{sign}32 {target}, {narrow}")];
        }
        vec![instruction]
    });
}

/// Whether a pointer to shared memory is used in a way that needs it to be generic.
fn lets_shared_escape(instruction: &Instruction, origins: &HashMap<String, Origin>) -> bool {
    let is_shared =
        |text: &str| registers(text).any(|name| origins.get(name) == Some(&Origin::Shared));
    let operands = &instruction.operands;
    match instruction.operation() {
        _ if instruction.is_scope() => is_shared(&instruction.opcode),
        "ld" | "st" | "atom" => {
            operands.iter().any(|operand| !operand.starts_with('[') && is_shared(operand))
        }
        "setp" => is_shared(&operands[1]) != is_shared(&operands[2]),
        _ => operands.iter().any(|operand| is_shared(operand)) && !is_shared(&operands[0]),
    }
}

fn through_generic(kernel: &mut Function, mut access: Instruction) -> Vec<Instruction> {
    let (shared, mut generic) = (kernel.fresh("%rd"), String::new());
    for address in access.operands.iter_mut().filter(|operand| operand.starts_with('[')) {
        generic = registers(address).collect();
        *address = address.replace(&generic, &shared);
    }
    access.opcode.insert_str(access.operation().len(), ".shared");
    vec![ptx!("cvta.to.shared.u64 {shared}, {generic}"), access]
}

/// Registers are not single-assignment, so each gets the join of all its definitions.
fn origins(code: &[Instruction]) -> HashMap<String, Origin<'_>> {
    let definitions: Vec<_> =
        code.iter().map(|instruction| (instruction, instruction.defines())).collect();
    let mut origins: HashMap<String, Option<Origin>> = definitions
        .iter()
        .flat_map(|(_, defined)| defined)
        .map(|register| (register.clone(), None))
        .collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (instruction, defined) in &definitions {
            let Some(new) = origin_of_result(instruction, &origins) else { continue };
            for known in defined {
                let known = origins.get_mut(known).expect("every definition is listed");
                let joined = Some(known.map_or(new, |old| old.either(new)));
                changed |= std::mem::replace(known, joined) != joined;
            }
        }
    }
    origins.into_iter().filter_map(|(register, origin)| Some((register, origin?))).collect()
}

/// `None` while an operand's origin is still unknown.
fn origin_of_result<'a>(
    instruction: &'a Instruction,
    origins: &HashMap<String, Option<Origin<'a>>>,
) -> Option<Origin<'a>> {
    let of = |name: &str| {
        origins.get(name).copied().unwrap_or(Some(if name == "0" {
            Origin::Zero
        } else {
            Origin::Plain
        }))
    };
    let operand = |index: usize| of(instruction.operands.get(index)?);
    let all_plain = |names: &mut dyn Iterator<Item = &str>| {
        let mut known = names.filter(|name| register_type(name) != "pred").filter_map(of);
        if known.all(|origin| origin.plus(Origin::Plain) == Origin::Plain) {
            Origin::Plain
        } else {
            Origin::Mixed
        }
    };
    match instruction.opcode.as_str() {
        "warpweft.global" => Some(Origin::Global),
        "warpweft.shared" => Some(Origin::Shared),
        super::tally::START => operand(1),
        "warpweft.constant" => {
            Some(Origin::Constant(Some([&instruction.operands[1], &instruction.operands[2]])))
        }
        "mov.b64" if instruction.operands.iter().all(|operand| !operand.starts_with('{')) => {
            operand(1)
        }
        // LLVM writes a sum this way where it knows that no bit carries.
        "or.b64" if operand(1)?.plus(operand(2)?) == Origin::Shared => Some(Origin::Shared),
        "add.s64" => Some(operand(1)?.plus(operand(2)?)),
        "selp.b64" => Some(operand(1)?.either(operand(2)?)),
        "sub.s64" if operand(2)?.plus(Origin::Plain) == Origin::Plain => {
            Some(operand(1)?.plus(Origin::Plain))
        }
        "mad.lo.s64" | "mad.wide.u32" | "mad.wide.s32"
            if operand(1)?.plus(operand(2)?) == Origin::Plain =>
        {
            Some(operand(3)?.plus(Origin::Plain))
        }
        _ if ["ld", "atom"].contains(&instruction.operation()) => Some(Origin::Plain),
        _ => Some(all_plain(&mut instruction.uses())),
    }
}
