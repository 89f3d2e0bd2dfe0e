//! Straight-line copies of instructions, on new registers that are each written once.

use std::collections::{HashMap, HashSet};

use super::function::Function;
use super::instruction::{Instruction, ptx, registers, renamed};

#[derive(Default)]
pub struct Straight {
    pub code: Vec<Instruction>,
    /// The register that holds each of the original's at this point.
    names: HashMap<String, String>,
    /// Registers known to be another one plus a constant.
    offsets: HashMap<String, (String, i64)>,
    /// The register that holds the result of each expression written so far.
    results: HashMap<String, String>,
}

impl Straight {
    pub fn name(&self, register: &str) -> String {
        self.names.get(register).map_or(register, String::as_str).to_owned()
    }

    /// Writes `opcode sources` unless it has been, and returns its register, which is like `like`.
    pub fn define(
        &mut self,
        kernel: &mut Function,
        like: &str,
        opcode: &str,
        sources: &[&str],
    ) -> String {
        let sources = sources.join(", ");
        let new = || {
            let register = kernel.fresh(like);
            self.code.push(ptx!("{opcode} {register}, {sources}"));
            register
        };
        self.results.entry(format!("{opcode} {sources}")).or_insert_with(new).clone()
    }

    /// `first && second`, where `None` is true.
    pub fn and(&mut self, kernel: &mut Function, first: Option<&str>, second: &str) -> String {
        first.map_or(second.into(), |first| self.define(kernel, "%p", "and.pred", &[first, second]))
    }

    /// Copies `instruction`. A load then happens only if `guard` holds, and gives zero otherwise.
    pub fn copy(
        &mut self,
        kernel: &mut Function,
        instruction: &Instruction,
        guard: Option<String>,
    ) {
        let mut copy = instruction.clone();
        for source in &mut copy.operands[1..] {
            *source = renamed(source, |register| self.names.get(register).cloned());
        }
        copy.operands[0] = renamed(&instruction.operands[0], |register| {
            self.names.insert(register.into(), kernel.fresh(register));
            self.names.get(register).cloned()
        });
        if let Some((root, offset)) = self.as_offset(kernel, &copy) {
            copy = ptx!("add.s64 {}, {root}, {offset}", copy.operands[0]);
            self.offsets.insert(copy.operands[0].clone(), (root, offset));
        }
        (copy.zeroed, copy.guard) = (guard.is_some(), guard);
        self.code.push(copy);
    }

    /// The loads and whatever they or `also` depend on, and then the rest.
    pub fn split_after_loads(self, also: &str) -> (Vec<Instruction>, Vec<Instruction>) {
        let mut needed = HashSet::from([also.to_owned()]);
        let (mut first, mut rest): (Vec<_>, Vec<_>) =
            self.code.into_iter().rev().partition(|instruction| {
                let is_needed = instruction.is_plain_load()
                    || instruction.defines().iter().any(|register| needed.contains(register));
                needed.extend(instruction.uses().filter(|_| is_needed).map(String::from));
                is_needed
            });
        first.reverse();
        rest.reverse();
        (first, rest)
    }

    fn split(&self, operand: &str) -> (String, i64) {
        self.offsets.get(operand).cloned().unwrap_or((operand.into(), 0))
    }

    /// Moves constants out of address arithmetic, so that neighbouring trips share the rest.
    fn as_offset(
        &mut self,
        kernel: &mut Function,
        instruction: &Instruction,
    ) -> Option<(String, i64)> {
        let [_, first, second] = &instruction.operands[..] else { return None };
        let (root, offset) = first.starts_with("%rd").then(|| self.split(first))?;
        match (instruction.opcode.as_str(), second.parse::<i64>()) {
            ("add.s64", Ok(constant)) => Some((root, offset.wrapping_add(constant))),
            ("add.s64", Err(_)) => {
                let (other, more) = self.split(second);
                Some((
                    self.define(kernel, "%rd", "add.s64", &[&root, &other]),
                    offset.wrapping_add(more),
                ))
            }
            ("shl.b64", Ok(bits @ 0..64)) => {
                Some((self.define(kernel, "%rd", "shl.b64", &[&root, second]), offset << bits))
            }
            _ => None,
        }
    }

    /// The address that a copy of `load` would read now, as a register and a constant.
    pub fn address(&self, load: &Instruction) -> Option<(String, i64)> {
        let operand = load.operands[1].trim_matches(['[', ']']);
        let constant =
            operand.split_once('+').map_or(Ok(0), |(_, constant)| constant.parse::<i64>()).ok()?;
        let (root, offset) = self.split(&self.name(registers(operand).next()?));
        Some((root, offset.wrapping_add(constant)))
    }

    /// A predicate that holds if the address `ahead` bytes past `address` is inside the buffer
    /// that `load` reads, and `address` is too. A load under it is harmless wherever it is put.
    pub fn within_buffer(
        &mut self,
        kernel: &mut Function,
        load: &Instruction,
        (root, offset): &(String, i64),
        ahead: u16,
    ) -> Option<String> {
        let [start, bytes] = load.buffer.as_ref()?.each_ref().map(|register| self.name(register));
        let address = self.define(kernel, "%rd", "add.s64", &[root, &offset.to_string()]);
        let position = self.define(kernel, "%rd", "sub.s64", &[&address, &start]);
        let inside = self.define(kernel, "%p", "setp.lt.u64", &[&position, &bytes]);
        if ahead == 0 {
            return Some(inside);
        }
        let room = self.define(kernel, "%rd", "sub.s64", &[&bytes, &position]);
        let room = self.define(kernel, "%rd", "min.u64", &[&room, "65536"]);
        let room = self.define(kernel, "%r", "cvt.u32.u64", &[&room]);
        let room = self.define(kernel, "%r", "selp.b32", &[&room, "0", &inside]);
        Some(self.define(kernel, "%p", "setp.gt.u32", &[&room, &ahead.to_string()]))
    }
}
