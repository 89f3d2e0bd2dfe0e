//! How many registers a function's values take at once.

use std::collections::HashSet;

use crate::ptx::ir::{BlockId, Function, Value};

/// The most that are live anywhere in `blocks`, with the code in its present order.
pub fn most_live_registers(function: &Function, blocks: impl Iterator<Item = BlockId>) -> u32 {
    // The assembler reads parameters and literals where it needs them.
    let mut is_free = function.for_each_value(false);
    for instruction in
        function.instructions().filter(|it| it.is_pure() && it.uses().next().is_none())
    {
        instruction.results.iter().for_each(|result| is_free[result.index()] = true);
    }
    let takes_room = |value: &Value| !is_free[value.index()];
    let live_in = function.live_in(|value| takes_room(&value));
    let size = |value: &Value| function.class(*value).registers();
    let most_in = |id: BlockId| {
        let block = &function.blocks[id];
        let onwards = block.exit.targets().flat_map(|next| &live_in[next]).copied();
        let mut live: HashSet<_> = onwards.chain(block.exit.uses()).filter(takes_room).collect();
        let mut now: u32 = live.iter().map(size).sum();
        let mut most = now;
        for instruction in block.code.iter().rev() {
            now -= instruction.results.iter().filter(|it| live.remove(it)).map(size).sum::<u32>();
            let new = instruction.uses().filter(|used| takes_room(used) && live.insert(*used));
            now += new.map(|used| size(&used)).sum::<u32>();
            most = most.max(now);
        }
        most
    };
    blocks.map(most_in).max().unwrap_or_default()
}
