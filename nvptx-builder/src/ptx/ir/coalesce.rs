//! Leaves SSA form, for printing: values become registers that copies write.
//!
//! Each parameter of a block gets a second register, which the block's predecessors write before they
//! branch. Then the two ends of each copy share one register unless they are live at once. The
//! assembler does not unroll a loop whose counter goes through copies.

use std::collections::HashSet;

use super::{Edge, Exit, Function, Instruction, Op, Operand, Value};

impl Function {
    /// Afterwards no block has parameters, and a guarded or opaque instruction changes its results in place.
    pub(super) fn into_registers(mut self) -> Self {
        let copies = self.insert_copies();
        let mut conflicts = self.conflicts(&copies);
        let mut leaders: Vec<Option<Value>> = self.for_each_value(None);
        let find = |leaders: &[Option<Value>], value: Value| {
            std::iter::successors(Some(value), |it| leaders[it.index()]).last().unwrap_or(value)
        };
        for pair in copies {
            let [first, second] = pair.map(|value| find(&leaders, value));
            if first != second
                && conflicts[first.index()].iter().all(|it| find(&leaders, *it) != second)
            {
                leaders[first.index()] = Some(second);
                let inherited = std::mem::take(&mut conflicts[first.index()]);
                conflicts[second.index()].extend(inherited);
            }
        }
        for block in &mut self.blocks {
            for instruction in &mut block.code {
                instruction.rename_uses(|used| find(&leaders, used));
                instruction.results.iter_mut().for_each(|result| *result = find(&leaders, *result));
            }
            block.code.retain(|it| {
                it.copied().is_none_or(|source| {
                    source != Operand::Undefined && source != it.results[0].into()
                })
            });
            block.exit.rename_uses(|used| find(&leaders, used));
        }
        self
    }

    /// Returns the pairs of values that they join, those that matter most first.
    fn insert_copies(&mut self) -> Vec<[Value; 2]> {
        for block in 0..self.blocks.len() {
            if let [first, second] = self.blocks[block].exit.edges()
                && first.to == second.to
            {
                let apart = self.add_block(Vec::new(), Exit::Jump(second.clone()));
                self.blocks[block].exit.edges_mut()[1] = Edge::from(apart);
            }
        }
        let (mut pairs, mut incoming) = (Vec::new(), Vec::new());
        let mut copy = |function: &Self, to: Value, from: Operand| {
            pairs.extend(from.value().map(|from| [to, from]));
            function.copy(to, from)
        };
        for block in 0..self.blocks.len() {
            let parameters = std::mem::take(&mut self.blocks[block].parameters);
            let seconds: Vec<_> =
                parameters.iter().map(|parameter| self.value_like(*parameter)).collect();
            let mut code: Vec<_> = parameters
                .iter()
                .zip(&seconds)
                .map(|(to, from)| copy(self, *to, (*from).into()))
                .collect();
            for mut instruction in std::mem::take(&mut self.blocks[block].code) {
                let Instruction { op, results, operands, guard, .. } = &mut instruction;
                let earlier = match (op, guard) {
                    (Op::Opaque(_), _) => &mut operands[..],
                    (_, Some(guard)) => &mut guard.otherwise[..],
                    _ => &mut [],
                };
                for (result, old) in results.iter().zip(earlier) {
                    code.push(copy(self, *result, std::mem::replace(old, (*result).into())));
                }
                code.push(instruction);
            }
            self.blocks[block].code = code;
            incoming.push(seconds);
        }
        // The ends of loops come first.
        for block in self.forward_order().into_iter().rev() {
            for side in 0..self.blocks[block].exit.edges().len() {
                let edge = &mut self.blocks[block].exit.edges_mut()[side];
                for (to, from) in incoming[edge.to].iter().zip(std::mem::take(&mut edge.arguments))
                {
                    let instruction = copy(self, *to, from);
                    self.blocks[block].code.push(instruction);
                }
            }
        }
        pairs
    }

    /// For each value in `copies`, the others that need a register of their own.
    fn conflicts(&self, copies: &[[Value; 2]]) -> Vec<Vec<Value>> {
        let mut is_copied = self.for_each_value(false);
        copies.as_flattened().iter().for_each(|value| is_copied[value.index()] = true);
        let matters = |value: &Value| is_copied[value.index()];
        let (live_in, mut conflicts) =
            (self.live_in(|value| matters(&value)), self.for_each_value(Vec::new()));
        for block in &self.blocks {
            let onwards = block.exit.targets().flat_map(|next| &live_in[next]).copied();
            let mut live: HashSet<_> = onwards.chain(block.exit.uses().filter(matters)).collect();
            for instruction in block.code.iter().rev() {
                live.extend(instruction.results.iter().copied().filter(matters));
                let source = instruction.copied().and_then(Operand::value);
                for result in instruction.results.iter().copied().filter(matters) {
                    let rivals = live.iter().filter(|it| **it != result && Some(**it) != source);
                    for &rival in rivals.filter(|rival| self.class(**rival) == self.class(result)) {
                        conflicts[result.index()].push(rival);
                        conflicts[rival.index()].push(result);
                    }
                }
                instruction.results.iter().for_each(|result| _ = live.remove(result));
                live.extend(instruction.uses().filter(matters));
            }
        }
        conflicts
    }
}
