//! Starts a work-item's independent loads when the item starts, or a trip of a loop that its team
//! shares.
//!
//! A load cannot move above a bounds check, so one that follows a check of loaded data waits for
//! memory twice. Constant memory reads the same at any time, so such a load is moved to the top of
//! the item, under a test that its address is inside its buffer. The checks stay where they are.

use std::collections::HashMap;

use super::function::{BlockId, Exit, Function, register_type};
use super::instruction::{Instruction, ptx};
use super::loops::{self, Tree};
use super::straight::Straight;

/// Each holds registers for longer.
const MOST_PER_ITEM: usize = 6;

/// A block, and a position in it.
type Point = (BlockId, usize);

pub fn start_loads_early(kernel: &mut Function) {
    let (looked_up, all_loops) = (loops::looked_up(kernel), loops::find(kernel));
    let (dominators, post_dominators) = (Tree::dominators(kernel), Tree::post_dominators(kernel));
    let loops_around = |block: BlockId| {
        all_loops
            .iter()
            .filter(move |found| found.blocks.contains(&block))
            .map(|found| found.header)
    };
    let definitions = definitions(kernel);
    let (mut insertions, mut replacements) = (Vec::new(), Vec::new());
    for block in 0..kernel.blocks.len() {
        let is_top = |note: &Instruction| note.starts_item() || note.opcode == loops::DEALT;
        let Some(position) = kernel.blocks[block].code.iter().rposition(is_top) else {
            continue;
        };
        let mut hoister = Hoister {
            top: (block, position),
            dominators: &dominators,
            definitions: &definitions,
            code: Straight::default(),
            copied: Vec::new(),
        };
        let (mut has_waited, mut candidates) = (false, Vec::new());
        // The blocks that the item runs exactly once, unless it panics.
        let is_inside = |next: &BlockId| {
            *next < kernel.blocks.len() && dominators.ancestors(*next).any(|above| above == block)
        };
        for next in post_dominators.ancestors(block).take_while(is_inside) {
            let code = &kernel.blocks[next].code;
            let end = code.iter().position(Instruction::starts_item).filter(|_| next != block);
            if has_waited && loops_around(next).eq(loops_around(block)) {
                let is_movable = |load: &Instruction| {
                    load.buffer.is_some() && load.guard.is_none() && load.defines().len() == 1
                };
                candidates.extend(
                    (0..end.unwrap_or(code.len()))
                        .filter(|position| is_movable(&code[*position]))
                        .map(|position| (next, position)),
                );
            }
            if end.is_some() {
                break;
            }
            has_waited |= matches!(&kernel.blocks[next].exit, Exit::Branch { predicate, .. } if looked_up.contains(predicate));
        }
        let moved: Vec<_> = candidates
            .into_iter()
            .filter_map(|load| hoister.hoist(kernel, load))
            .take(MOST_PER_ITEM)
            .collect();
        insertions.extend((!moved.is_empty()).then_some((block, position + 1, hoister.code.code)));
        replacements.extend(moved);
    }
    for ((block, position), copy) in replacements {
        kernel.blocks[block].code[position] = copy;
    }
    for (block, position, code) in insertions {
        kernel.blocks[block].code.splice(position..position, code);
    }
}

/// Where each register is written.
fn definitions(kernel: &Function) -> HashMap<String, Vec<Point>> {
    let mut definitions: HashMap<_, Vec<_>> = HashMap::new();
    for (id, block) in kernel.blocks.iter().enumerate() {
        for (position, instruction) in block.code.iter().enumerate() {
            for register in instruction.defines() {
                definitions.entry(register).or_default().push((id, position));
            }
        }
    }
    definitions
}

struct Hoister<'a> {
    top: Point,
    dominators: &'a Tree,
    definitions: &'a HashMap<String, Vec<Point>>,
    code: Straight,
    copied: Vec<String>,
}

impl Hoister<'_> {
    /// Returns what takes the load's old place.
    fn hoist(
        &mut self,
        kernel: &mut Function,
        (block, position): Point,
    ) -> Option<(Point, Instruction)> {
        let load = kernel.blocks[block].code[position].clone();
        let needed = load.uses().chain(load.buffer.iter().flatten().map(String::as_str));
        needed
            .filter(|operand| operand.starts_with('%'))
            .try_for_each(|register| self.provide(kernel, register, (block, position)))?;
        let address = self.code.address(&load)?;
        let inside = self.code.within_buffer(kernel, &load, &address, 0)?;
        // The assembler would sink a non-coherent load back down to its use.
        let pinned = Instruction {
            opcode: load.opcode.replace("global.nc", "relaxed.cta.global"),
            ..load.clone()
        };
        self.code.copy(kernel, &pinned, Some(inside));
        let target = load.defines().pop()?;
        Some((
            (block, position),
            ptx!("mov.{} {target}, {}", register_type(&target), self.code.name(&target)),
        ))
    }

    /// Whether no path reaches `later` without passing `earlier`.
    fn precedes(&self, earlier: Point, later: Point) -> bool {
        match earlier.0 == later.0 {
            true => earlier.1 < later.1,
            false => self.dominators.ancestors(later.0).any(|above| above == earlier.0),
        }
    }

    /// Makes the value that `register` has at `used` available at the top.
    fn provide(&mut self, kernel: &mut Function, register: &str, used: Point) -> Option<()> {
        let (block, position) = match self.definitions.get(register).map(Vec::as_slice) {
            Some([only]) => *only,
            // A loop's variable keeps its value from the top until it is next written.
            several => {
                let is_between =
                    |write: &Point| self.precedes(self.top, *write) && !self.precedes(used, *write);
                return (!several.unwrap_or_default().iter().any(is_between)).then_some(());
            }
        };
        let is_above = self.precedes((block, position), self.top);
        if !is_above && !self.copied.iter().any(|copied| copied == register) {
            let instruction = kernel.blocks[block].code[position].clone();
            (instruction.is_pure() && instruction.guard.is_none()).then_some(())?;
            instruction
                .uses()
                .try_for_each(|source| self.provide(kernel, source, (block, position)))?;
            self.code.copy(kernel, &instruction, None);
            self.copied.push(register.into());
        }
        Some(())
    }
}
