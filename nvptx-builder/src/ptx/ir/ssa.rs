//! Gives each value one definition.
//!
//! A value with several gets a parameter in each block where it is live, and `simplify` then removes
//! those that can only ever hold one thing.

use super::{Function, Operand, Value};

impl Function {
    /// For each block, the `wanted` values that it may read before it writes them.
    pub fn live_in(&self, wanted: impl Fn(Value) -> bool) -> Vec<Vec<Value>> {
        // For each value, the blocks that read it first, and those that write it.
        let mut readers = self.for_each_value(Vec::new());
        let mut writers = readers.clone();
        for (id, block) in self.blocks.iter().enumerate() {
            let mut note = |value: Value, is_written: bool| {
                if wanted(value) && writers[value.index()].last() != Some(&id) {
                    let blocks = if is_written { &mut writers } else { &mut readers };
                    blocks[value.index()].push(id);
                }
            };
            block.parameters.iter().for_each(|parameter| note(*parameter, true));
            for instruction in &block.code {
                instruction.uses().for_each(|used| note(used, false));
                instruction.results.iter().for_each(|result| note(*result, true));
            }
            block.exit.uses().for_each(|used| note(used, false));
        }
        let (predecessors, mut live) = (self.predecessors(), vec![Vec::new(); self.blocks.len()]);
        for (index, (mut pending, writers)) in readers.into_iter().zip(writers).enumerate() {
            let value = Value(index as u32);
            while let Some(block) = pending.pop() {
                if live[block].last() != Some(&value) {
                    live[block].push(value);
                    let before = predecessors[block].iter();
                    pending.extend(before.filter(|from| writers.binary_search(from).is_err()));
                }
            }
        }
        live
    }

    /// Defines what some path reads before any write, as LLVM's code does on paths that it knows
    /// to be impossible.
    pub(super) fn define_the_undefined(&mut self) {
        let undefined = self.live_in(|_| true).swap_remove(0);
        let definitions: Vec<_> =
            undefined.into_iter().map(|value| self.copy(value, Operand::Undefined)).collect();
        self.blocks[0].code.splice(0..0, definitions);
    }

    /// A use that some path reaches without a definition is left with none, for the verifier to find.
    pub fn restore_ssa(&mut self) {
        self.prune();
        let mut definitions = self.for_each_value(0u32);
        for value in self.blocks.iter().flat_map(super::Block::definitions) {
            definitions[value.index()] += 1;
        }
        let is_variable = |value: Value| definitions[value.index()] > 1;
        let live = self.live_in(is_variable);
        let mut names: Vec<_> = (0..definitions.len() as u32).map(Value).collect();
        for id in 0..self.blocks.len() {
            let mut block = std::mem::take(&mut self.blocks[id]);
            block.parameters.extend(live[id].iter().filter(|_| id != 0));
            let mut define = |names: &mut [Value], value: &mut Value| {
                if is_variable(*value) {
                    names[value.index()] = self.value_like(*value);
                    *value = names[value.index()];
                }
            };
            block.parameters.iter_mut().for_each(|parameter| define(&mut names, parameter));
            for instruction in &mut block.code {
                instruction.rename_uses(|used| names[used.index()]);
                instruction.results.iter_mut().for_each(|result| define(&mut names, result));
            }
            for edge in block.exit.edges_mut() {
                edge.arguments.extend(live[edge.to].iter().map(|value| Operand::Value(*value)));
            }
            block.exit.rename_uses(|used| names[used.index()]);
            self.blocks[id] = block;
        }
        self.simplify();
    }
}
