//! Following values: back to their definitions, and forward to all that is computed from them.

use crate::ptx::ir::{BlockId, Function, Instruction, Operand, Point, Value};

/// Where each value is defined.
pub struct Definitions(Vec<(BlockId, Option<usize>)>);

impl Definitions {
    pub fn of(function: &Function) -> Self {
        let mut places = function.for_each_value((0, None));
        for (id, block) in function.blocks.iter().enumerate() {
            block.parameters.iter().for_each(|parameter| places[parameter.index()] = (id, None));
        }
        for ((block, position), instruction) in function.points() {
            instruction.results.iter().for_each(|it| places[it.index()] = (block, Some(position)));
        }
        Self(places)
    }

    pub fn block(&self, value: Value) -> BlockId {
        self.0[value.index()].0
    }

    /// `None` for a block's parameter.
    pub fn point(&self, value: Value) -> Option<Point> {
        let (block, position) = self.0[value.index()];
        Some((block, position?))
    }

    pub fn instruction<'a>(
        &self,
        function: &'a Function,
        operand: Operand,
    ) -> Option<&'a Instruction> {
        Some(function.at(self.point(operand.value()?)?))
    }

    /// What `operand` is a copy of, however indirectly.
    pub fn original(&self, function: &Function, operand: Operand) -> Operand {
        match self.instruction(function, operand).and_then(Instruction::copied) {
            Some(source) => self.original(function, source),
            None => operand,
        }
    }

    /// The bits of a literal, or of a copy of one.
    pub fn constant(&self, function: &Function, operand: Operand) -> Option<u64> {
        self.original(function, operand).bits()
    }
}

/// Something that is known of each value.
pub struct Facts<T> {
    /// `None` until some definition is seen to reach it.
    of_values: Vec<Option<T>>,
    of_literal: fn(Operand) -> T,
}

impl<T: Copy + PartialEq> Facts<T> {
    /// The least solution. `of_results` gives the fact of an instruction's results, or `None` while
    /// it cannot tell. `join` merges two that meet.
    pub fn solve(
        function: &Function,
        of_literal: fn(Operand) -> T,
        of_results: impl Fn(&Instruction, &Self) -> Option<T>,
        join: impl Fn(T, T) -> T,
    ) -> Self {
        let mut facts = Self { of_values: function.for_each_value(None), of_literal };
        let (order, mut has_changed) = (function.forward_order(), true);
        while std::mem::take(&mut has_changed) {
            let mut learn = |facts: &mut Self, value: Value, new: Option<T>| {
                let known = &mut facts.of_values[value.index()];
                let joined = new.map(|new| join(known.unwrap_or(new), new)).or(*known);
                has_changed |= std::mem::replace(known, joined) != joined;
            };
            for &id in &order {
                let block = &function.blocks[id];
                for instruction in block.code.iter().filter(|it| !it.results.is_empty()) {
                    let computed = of_results(instruction, &facts);
                    for (lane, &result) in instruction.results.iter().enumerate() {
                        let kept =
                            instruction.guard.as_ref().and_then(|it| facts.get(it.otherwise[lane]));
                        learn(&mut facts, result, computed);
                        learn(&mut facts, result, kept);
                    }
                }
                for edge in block.exit.edges() {
                    for (parameter, argument) in
                        function.blocks[edge.to].parameters.iter().zip(&edge.arguments)
                    {
                        let passed = facts.get(*argument);
                        learn(&mut facts, *parameter, passed);
                    }
                }
            }
        }
        facts
    }

    pub fn weaken(&mut self, weaker: impl Fn(T) -> T) {
        self.of_values.iter_mut().flatten().for_each(|fact| *fact = weaker(*fact));
    }

    pub fn get(&self, operand: impl Into<Operand>) -> Option<T> {
        match operand.into() {
            Operand::Value(value) => *self.of_values.get(value.index())?,
            literal => Some((self.of_literal)(literal)),
        }
    }
}

impl Facts<bool> {
    /// Marks the results of the instructions that `is_marked` chooses, given the marks so far.
    pub fn marks(function: &Function, is_marked: impl Fn(&Instruction, &Self) -> bool) -> Self {
        let of_results =
            |instruction: &Instruction, marks: &Self| Some(is_marked(instruction, marks));
        Self::solve(function, |_| false, of_results, |first, second| first | second)
    }

    pub fn has(&self, operand: impl Into<Operand>) -> bool {
        self.get(operand) == Some(true)
    }

    pub fn has_any_use_of(&self, instruction: &Instruction) -> bool {
        instruction.uses().any(|used| self.has(used))
    }
}
