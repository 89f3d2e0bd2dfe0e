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
            (Self::Constant(_), Self::Constant(_)) => Self::Constant(None),
            (Self::Constant(_), Self::Global) | (Self::Global, Self::Constant(_)) => Self::Global,
            _ => Self::Mixed,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Plain, origin) | (origin, Self::Plain) => origin,
            _ => Self::Mixed,
        }
    }
}

pub fn resolve(kernel: &mut Function) {
    let original: Vec<_> = kernel.instructions().cloned().collect();
    let origins = origins(&original);
    kernel.rewrite(|kernel, mut instruction| {
        if matches!(instruction.opcode.as_str(), "warpweft.global" | "warpweft.constant") {
            instruction.opcode = "mov.b64".into();
            instruction.operands.truncate(2);
        }
        if instruction.opcode == "warpweft.shared" {
            return vec![ptx!("cvta.shared.u64 {}, {DYNAMIC}", instruction.operands[0])];
        }
        let address = instruction.operands.iter().find(|operand| operand.starts_with('['));
        let origin = address.and_then(|address| origins.get(registers(address).next()?));
        // A generic access has nothing between its operation and its vector size or type.
        let is_generic = instruction
            .opcode
            .split('.')
            .skip(1)
            .all(|modifier| modifier.ends_with(|last: char| last.is_ascii_digit()));
let is_generic_atomic = instruction.operation() == "atom" && !instruction.has_modifier("global") && !instruction.has_modifier("shared");
        let space = match (instruction.operation(), origin) {
            ("ld", Some(Origin::Constant(buffer))) if is_generic => {
                instruction.buffer = buffer.map(|operands| operands.map(String::from));
                ".global.nc"
            }
            ("ld" | "st", Some(Origin::Global)) if is_generic => ".global",
            ("atom", Some(Origin::Global)) if is_generic_atomic => ".global",
            ("ld" | "st" | "atom", Some(Origin::Shared)) if is_generic || is_generic_atomic => return in_shared_memory(kernel, instruction),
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

/// The pointer stays generic, since it may be passed on. The assembler folds the conversions away.
fn in_shared_memory(kernel: &mut Function, mut access: Instruction) -> Vec<Instruction> {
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
    let of = |name: &str| origins.get(name).copied().unwrap_or(Some(Origin::Plain));
    let operand = |index: usize| of(instruction.operands.get(index)?);
    let all_plain = |names: &mut dyn Iterator<Item = &str>| {
        let mut known = names.filter(|name| register_type(name) != "pred").filter_map(of);
        if known.all(|origin| origin == Origin::Plain) { Origin::Plain } else { Origin::Mixed }
    };
    match instruction.opcode.as_str() {
        "warpweft.global" => Some(Origin::Global),
"warpweft.shared" => Some(Origin::Shared),
        "warpweft.constant" => {
            Some(Origin::Constant(Some([&instruction.operands[1], &instruction.operands[2]])))
        }
        "mov.b64" if instruction.operands.iter().all(|operand| !operand.starts_with('{')) => {
            operand(1)
        }
        "add.s64" => Some(operand(1)?.plus(operand(2)?)),
        "selp.b64" => Some(operand(1)?.either(operand(2)?)),
        "sub.s64" if operand(2)? == Origin::Plain => operand(1),
        "mad.lo.s64" | "mad.wide.u32" | "mad.wide.s32"
            if operand(1)?.plus(operand(2)?) == Origin::Plain =>
        {
            operand(3)
        }
        _ if ["ld", "atom"].contains(&instruction.operation()) => Some(Origin::Plain),
        _ => Some(all_plain(&mut instruction.uses())),
    }
}
