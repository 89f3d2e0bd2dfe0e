//! How many registers a function's values take at once.

use std::collections::HashMap;

use crate::ptx::ir::Mnemonic::{Div, Rcp, Rem, Sqrt};
use crate::ptx::ir::{BlockId, Function, Instruction, Value};

/// About the most that are live anywhere in `blocks`, once the assembler has ordered each block's code.
pub fn most_live_registers(function: &Function, blocks: impl Iterator<Item = BlockId>) -> u32 {
    // It reads parameters and literals where it needs them.
    let mut sizes = function.for_each_value(0);
    for value in function.blocks.iter().flat_map(|block| block.definitions()) {
        sizes[value.index()] = function.class(value).registers();
    }
    for instruction in
        function.instructions().filter(|it| it.is_pure() && it.uses().next().is_none())
    {
        instruction.results.iter().for_each(|result| sizes[result.index()] = 0);
    }
    let live_in = function.live_in(|value| sizes[value.index()] > 0);
    let most_in = |id: BlockId| {
        let block = &function.blocks[id];
        let onwards = block.exit.targets().flat_map(|next| &live_in[next]).copied();
        let mut schedule = Schedule::new(&block.code, &sizes, onwards.chain(block.exit.uses()));
        schedule.live =
            live_in[id].iter().chain(&block.parameters).map(|it| sizes[it.index()]).sum();
        schedule.most = schedule.live;
        (0..block.code.len()).for_each(|position| schedule.issue(position));
        schedule.most
    };
    blocks.map(most_in).max().unwrap_or_default()
}

/// A block's code in its own order, but for arithmetic that frees as many registers as it takes,
/// which goes as early as it can.
struct Schedule<'a> {
    code: &'a [Instruction],
    sizes: &'a [u32],
    /// For each value, the instructions that have yet to use it. Later blocks count as one past the last.
    users: HashMap<Value, Vec<usize>>,
    /// For each instruction, how many of its operands are yet to be computed, or `None` once it is issued.
    missing: Vec<Option<usize>>,
    /// The positions of such instructions as divisions, and then the end.
    branching: Vec<usize>,
    live: u32,
    most: u32,
}

impl<'a> Schedule<'a> {
    fn new(
        code: &'a [Instruction],
        sizes: &'a [u32],
        live_out: impl Iterator<Item = Value>,
    ) -> Self {
        let (mut users, mut missing) = (HashMap::<_, Vec<_>>::new(), vec![Some(0); code.len()]);
        let uses = code
            .iter()
            .enumerate()
            .flat_map(|(position, it)| it.uses().map(move |used| (used, position)));
        for (used, position) in uses.chain(live_out.map(|value| (value, code.len()))) {
            let users = users.entry(used).or_default();
            users.extend((users.last() != Some(&position)).then_some(position));
        }
        for user in
            code.iter().flat_map(|it| &it.results).filter_map(|result| users.get(result)).flatten()
        {
            missing.get_mut(*user).into_iter().flatten().for_each(|count| *count += 1);
        }
        let branches = |position: &usize| {
            matches!(code[*position].mnemonic(), None | Some(Div | Rem | Sqrt | Rcp))
                && code[*position].note().is_none()
        };
        let branching = (0..code.len()).filter(branches).chain([code.len()]).collect();
        Self { code, sizes, users, missing, branching, live: 0, most: 0 }
    }

    fn issue(&mut self, position: usize) {
        // The assembler moves nothing across an instruction that it writes with branches.
        let limit = self.branching[self.branching.partition_point(|it| *it < position)];
        let mut pending = vec![position];
        while let Some(next) = pending.pop() {
            if self.missing.get(next) != Some(&Some(0))
                || next != position && !(next < limit && self.is_free(next))
            {
                continue;
            }
            self.missing[next] = None;
            for used in self.code[next].uses() {
                let users = self.users.entry(used).or_default();
                if users.contains(&next) {
                    users.retain(|user| *user != next);
                    self.live -= if users.is_empty() { self.sizes[used.index()] } else { 0 };
                    pending.extend(users.first().filter(|_| users.len() == 1));
                }
            }
            for (result, users) in
                self.code[next].results.iter().filter_map(|it| self.users.get_key_value(it))
            {
                self.live += self.sizes[result.index()];
                for user in users {
                    self.missing.get_mut(*user).into_iter().flatten().for_each(|count| *count -= 1);
                    pending.push(*user);
                }
            }
            self.most = self.most.max(self.live);
        }
    }

    fn is_free(&self, position: usize) -> bool {
        let (instruction, size) = (&self.code[position], |value: Value| self.sizes[value.index()]);
        let freed: u32 =
            instruction.uses().filter(|used| self.users[used] == [position]).map(size).sum();
        instruction.is_pure()
            && freed > 0
            && freed >= instruction.results.iter().copied().map(size).sum()
    }
}
