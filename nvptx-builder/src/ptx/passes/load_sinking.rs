//! Moves a stage's first loads of changing memory below everything that does not need them.
//!
//! Those loads are where a stage waits for the one before it. Whatever comes earlier, such as looking
//! up a row of a matrix, is then done while that one is still running.

use std::collections::HashSet;

use warpweft_device::abi::notes::NoteKind;

use crate::ptx::effects::Memory;
use crate::ptx::ir::{BlockId, Edge, Exit, Function, Instruction};

/// Each is copied along both sides of a branch.
const MOST_CARRIED: usize = 8;

enum Nature {
    /// It gives the same result wherever it is among those that are not fixed.
    Free,
    /// It loads what the stage before may write.
    Changing,
    Fixed,
}

fn nature(instruction: &Instruction) -> Nature {
    match instruction.effects().reads {
        _ if instruction.is_pure() => Nature::Free,
        _ if !instruction.is_plain_load() => Nature::Fixed,
        Memory::INVARIANT | Memory::SHARED => Nature::Free,
        Memory::GLOBAL => Nature::Changing,
        _ => Nature::Fixed,
    }
}

/// A block with more than `most_loads` is left alone, since each address takes registers while it waits.
pub fn load_late(kernel: &mut Function, most_loads: usize) {
    let follows = |note: &Instruction| {
        note.is_note(NoteKind::FollowsKernel) || note.is_note(NoteKind::FollowsStage)
    };
    let Some(((start, note), _)) = kernel.points().find(|(_, note)| follows(note)) else { return };
    let predecessors = kernel.predecessors();
    // The blocks that a thread may start without having waited.
    let mut early = HashSet::from([start]);
    for block in kernel.forward_order() {
        let loads =
            kernel.blocks[block].code.iter().filter(|it| matches!(nature(it), Nature::Changing));
        if !early.contains(&block) || loads.count() > most_loads {
            continue;
        }
        let mut rest = kernel.blocks[block]
            .code
            .split_off(if block == start { note + 1 } else { 0 })
            .into_iter();
        let (mut deferred, mut pending, mut has_waited) = (Vec::new(), HashSet::new(), false);
        while !has_waited && let Some(instruction) = rest.next() {
            match nature(&instruction) {
                Nature::Free if instruction.uses().all(|used| !pending.contains(&used)) => {
                    kernel.blocks[block].code.push(instruction);
                }
                nature => {
                    has_waited = matches!(nature, Nature::Fixed);
                    pending.extend(instruction.results.iter().copied());
                    deferred.push(instruction);
                }
            }
        }
        let exit = &kernel.blocks[block].exit;
        let is_needed_here = exit.predicate().is_some_and(|predicate| pending.contains(&predicate))
            || exit.edges().is_empty()
            || exit.targets().any(|next| next == block);
        if has_waited || !deferred.is_empty() && (is_needed_here || deferred.len() > MOST_CARRIED) {
            kernel.blocks[block].code.extend(deferred.into_iter().chain(rest));
            continue;
        }
        for side in 0..exit.edges().len() {
            let to = kernel.blocks[block].exit.edges()[side].to;
            early.insert(to);
            carry(kernel, &deferred, (block, side), predecessors[to].len() == 1);
        }
    }
    kernel.restore_ssa();
}

/// Runs `code` on the way along one of a block's edges.
fn carry(
    kernel: &mut Function,
    code: &[Instruction],
    (from, side): (BlockId, usize),
    is_only_way: bool,
) {
    let edge = kernel.blocks[from].exit.edges()[side].clone();
    if is_only_way && edge.arguments.is_empty() {
        kernel.blocks[edge.to].code.splice(0..0, code.iter().cloned());
    } else if !code.is_empty() {
        kernel.blocks[from].exit.edges_mut()[side] =
            Edge::from(kernel.add_block(code.to_vec(), Exit::Jump(edge)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    fn sunk(between: &str) -> [Sample; 2] {
        let sample = Sample::new(&format!(
            "warpweft.follows_kernel %frame; ld.b32 %r1, [%own]; {between} get %rd1, keys, %i;
            cvt.u64.u32 %rd2, %r1; add.s64 %rd2, %rd2, %rd1; put %rd2"
        ));
        let after = sample.after(|kernel| load_late(kernel, 12));
        [sample, after]
            .map(|it| it.after(|it| super::super::programmatic_launch::place_waits(it, false)))
    }

    fn is_last(sample: &Sample) -> bool {
        let kernel = &sample.0;
        let reads =
            |block: &BlockId| kernel.blocks[*block].code.iter().map(|it| it.effects().reads);
        let block = (0..kernel.blocks.len()).find(|it| reads(it).any(|it| it == Memory::INVARIANT));
        let mut later = reads(&block.unwrap()).skip_while(|it| *it != Memory::INVARIANT);
        later.any(|it| it == Memory::GLOBAL)
    }

    #[test]
    fn a_load_of_changing_memory_passes_checks_and_invariant_loads() {
        let [before, after] = sunk("");
        assert!(!is_last(&before) && is_last(&after), "{after}");
        after.assert_means_the_same_as(&before);
    }

    #[test]
    fn it_passes_no_store_and_no_unknown_instruction() {
        let [before, after] = sunk("st.b32 [%own], 5;");
        after.assert_means_the_same_as(&before);
        assert!(!is_last(&after) && !is_last(&sunk("membar.gl;")[1]));
    }
}
