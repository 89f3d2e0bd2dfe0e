//! Removes what a function in SSA form does not need: blocks that cannot run, copies, parameters that
//! only ever hold one value, and code whose results nobody reads.

use super::{Edge, Exit, Function, Operand, Value};

impl Function {
    pub fn simplify(&mut self) {
        self.prune();
        self.propagate_copies();
        self.remove_dead_code();
        self.join_blocks();
    }

    /// Drops the blocks that nothing leads to.
    pub fn prune(&mut self) {
        let mut kept = self.forward_order();
        kept.sort_unstable();
        let mut numbers = 0..;
        self.blocks.retain(|_| numbers.next().is_some_and(|id| kept.binary_search(&id).is_ok()));
        for block in &mut self.blocks {
            block.exit.retarget(|target| kept.partition_point(|old| *old < target));
        }
    }

    fn propagate_copies(&mut self) {
        let mut originals: Vec<Option<Value>> = self.for_each_value(None);
        let mut literals: Vec<Option<Operand>> = self.for_each_value(None);
        for instruction in self.instructions() {
            match instruction.copied().map(|source| (instruction.results[0], source)) {
                Some((copy, Operand::Value(source))) if self.class(copy) == self.class(source) => {
                    originals[copy.index()] = Some(source);
                }
                Some((copy, source)) if source == Operand::Undefined || source.bits().is_some() => {
                    literals[copy.index()] = Some(source);
                }
                _ => {}
            }
        }
        let find = |originals: &[Option<Value>], value: Value| {
            std::iter::successors(Some(value), |copy| originals[copy.index()])
                .last()
                .unwrap_or(value)
        };
        let mut incoming: Vec<Vec<&Edge>> = vec![Vec::new(); self.blocks.len()];
        self.edges().for_each(|(_, edge)| incoming[edge.to].push(edge));
        let (order, mut has_changed) = (self.forward_order(), true);
        while std::mem::take(&mut has_changed) {
            for &block in &order {
                for (position, &parameter) in self.blocks[block].parameters.iter().enumerate() {
                    let arguments = incoming[block].iter().map(|edge| edge.arguments[position]);
                    let mut others = arguments
                        .map(|argument| argument.value().map(|value| find(&originals, value)))
                        .filter(|value| *value != Some(parameter));
                    if originals[parameter.index()].is_none()
                        && let Some(only @ Some(_)) = others.next()
                        && others.all(|other| other == only)
                    {
                        (originals[parameter.index()], has_changed) = (only, true);
                    }
                }
            }
        }
        let inline = |operand: &mut Operand| {
            *operand =
                operand.value().and_then(|value| literals[value.index()]).unwrap_or(*operand);
        };
        for block in &mut self.blocks {
            for instruction in &mut block.code {
                instruction.rename_uses(|used| find(&originals, used));
                instruction
                    .guard
                    .iter_mut()
                    .flat_map(|guard| &mut guard.otherwise)
                    .for_each(inline);
            }
            block.exit.rename_uses(|used| find(&originals, used));
            block.exit.edges_mut().iter_mut().flat_map(|edge| &mut edge.arguments).for_each(inline);
        }
    }

    fn remove_dead_code(&mut self) {
        let mut sources = self.for_each_value(Vec::new());
        let mut pending: Vec<_> = self.blocks.iter().filter_map(|it| it.exit.predicate()).collect();
        for instruction in self.instructions() {
            if !instruction.is_removable() {
                pending.extend(instruction.uses());
            }
            for result in &instruction.results {
                sources[result.index()].extend(instruction.uses());
            }
        }
        for (_, edge) in self.edges() {
            for (parameter, argument) in self.blocks[edge.to].parameters.iter().zip(&edge.arguments)
            {
                sources[parameter.index()].extend(argument.value());
            }
        }
        let mut is_needed = self.for_each_value(false);
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut is_needed[value.index()], true) {
                pending.append(&mut sources[value.index()]);
            }
        }
        let needs = |value: &Value| is_needed[value.index()];
        let parameters: Vec<_> = self.blocks.iter().map(|it| it.parameters.clone()).collect();
        for block in &mut self.blocks {
            block.parameters.retain(needs);
            block.code.retain(|it| !it.is_removable() || it.results.iter().any(needs));
            for edge in block.exit.edges_mut() {
                let mut parameters = parameters[edge.to].iter();
                edge.arguments.retain(|_| parameters.next().is_some_and(needs));
            }
        }
    }

    /// Appends each block that only one jump leads to, to the block that jumps.
    fn join_blocks(&mut self) {
        let predecessors = self.predecessors();
        for block in self.forward_order() {
            while let Exit::Jump(edge) = self.blocks[block].exit.clone()
                && predecessors[edge.to].len() == 1
            {
                let next = std::mem::take(&mut self.blocks[edge.to]);
                let copies = next.parameters.into_iter().zip(edge.arguments);
                let copies: Vec<_> = copies.map(|(to, from)| self.copy(to, from)).collect();
                self.blocks[block].code.extend(copies.into_iter().chain(next.code));
                self.blocks[block].exit = next.exit;
            }
        }
        self.prune();
    }
}
