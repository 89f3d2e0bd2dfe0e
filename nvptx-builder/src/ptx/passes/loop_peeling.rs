//! Keeps a resident loop's read-only data on the chip.
//!
//! Each barrier empties the L1 cache, so every trip would fetch its matrix rows again. This pass
//! runs the first trip as it stands, and later trips in a copy that lacks whatever must give the
//! same result again: loads of invariant memory, what follows from them, and their bounds checks.
//! The results simply stay in their registers, or in shared memory where registers are short.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use warpweft_device::abi::notes::NoteKind;

use super::register_limit::REGISTER_BYTES;
use crate::ptx::analysis::{Dominators, Loop, reachable};
use crate::ptx::ir::{
    Block, BlockId, Exit, Function, Instruction, Mnemonic, Opcode, Operand, Point, Special, Value,
    ptx,
};
use crate::ptx::library::DYNAMIC_SHARED;

/// A kernel that needs more shared memory than its GPU has is passed over at submit.
const MOST_STASH_BYTES: u32 = 200 * 1024;

/// For the loop that keeps the most.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kept {
    /// The shared memory that the kernel now needs.
    pub shared_bytes: u32,
    /// What one thread's batches keep, there or in registers.
    pub bytes_per_thread: u32,
}

pub fn keep_invariants(kernel: &mut Function, threads: u32) -> Kept {
    let mut marked = Loop::all(kernel);
    marked.retain(|found| found.instructions(kernel).any(|note| note.is_note(NoteKind::GroupLoop)));
    let mut loops = Loop::innermost(marked);
    loops.retain(|found| !found.instructions(kernel).any(Instruction::is_opaque));
    if loops.is_empty() {
        return Kept::default();
    }
    // Where the thread's words of 32 and of 64 bits start in the stash.
    let stash = kernel.prepend(|code| {
        let (thread, start) =
            (code.value(ptx!("mov.u32", Special::Thread)), code.shared_address(DYNAMIC_SHARED));
        [4, 8].map(|bytes| code.value(ptx!("mad.lo.u32", thread, bytes, start)))
    });
    let kept = loops.iter().map(|found| {
        let invariants = Invariants::of(kernel, found);
        peel(kernel, found, &invariants, threads, stash)
    });
    let kept = kept.max().unwrap_or_default();
    kernel.restore_ssa();
    kept
}

/// What every trip round a loop repeats exactly.
#[derive(Default)]
struct Invariants {
    instructions: HashSet<Point>,
    branches: HashSet<BlockId>,
}

impl Invariants {
    fn of(kernel: &Function, found: &Loop) -> Self {
        // One trip as a graph: edges to the header lead to `end`, and edges out of the loop are gone.
        let end = kernel.blocks.len();
        let successors = |block: BlockId| -> Vec<BlockId> {
            let targets = kernel.blocks.get(block).into_iter().flat_map(|it| it.exit.targets());
            let inside = targets.filter(|next| found.blocks.contains(next));
            inside.map(|next| if next == found.header { end } else { next }).collect()
        };
        let reversed = found
            .blocks
            .iter()
            .flat_map(|block| successors(*block).into_iter().map(move |next| (next, *block)));
        let post_dominators = Dominators::new(end, reversed);
        let mut order = kernel.forward_order();
        order.retain(|block| found.blocks.contains(block));

        // Blocks that one trip may run and another not, or that a trip may run twice.
        let mut unsteady = BTreeSet::new();
        loop {
            let (mut invariants, mut decided) = (Self::default(), BTreeSet::new());
            let mut varying: HashSet<_> =
                order.iter().flat_map(|it| kernel.blocks[*it].definitions()).collect();
            for &id in &order {
                let (block, is_steady) = (&kernel.blocks[id], !unsteady.contains(&id));
                for (position, instruction) in block.code.iter().enumerate().filter(|_| is_steady) {
                    if (instruction.is_pure() || instruction.is_invariant_load())
                        && instruction.uses().all(|used| !varying.contains(&used))
                    {
                        invariants.instructions.insert((id, position));
                        instruction.results.iter().for_each(|result| _ = varying.remove(result));
                    }
                }
                if is_steady && block.exit.predicate().is_some_and(|it| !varying.contains(&it)) {
                    invariants.branches.insert(id);
                } else if successors(id).len() == 2 {
                    decided.extend(reachable(
                        successors(id),
                        post_dominators.parent(id),
                        successors,
                    ));
                }
            }
            if decided.is_subset(&unsteady) {
                return invariants;
            }
            unsteady.append(&mut decided);
        }
    }
}

/// Addresses are cheaper to compute again than to keep: each would take two registers.
fn is_worth_keeping(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let Some(Opcode { mnemonic, ty, source, .. }) = instruction.opcode() else { return false };
    let is_wide_integer =
        [ty, source].into_iter().flatten().any(|ty| ty.bits() == 64 && !ty.is_float());
    match mnemonic {
        Load => !instruction.is_pure(),
        Mov | ToGeneric | FromGeneric | MulWide | MadWide => false,
        Add | Sub | MulLo | MulHi | MadLo | Shl | Cvt => !is_wide_integer,
        _ => true,
    }
}

/// The size of a load of one word that a batch has made.
fn batched_bytes(load: &Instruction) -> Option<u32> {
    let bytes = load.effects().needs_aligned_bytes?;
    (load.guard.is_some() && load.results.len() == 1 && bytes >= 4).then_some(bytes)
}

/// Adds the copy for later trips.
fn peel(
    kernel: &mut Function,
    found: &Loop,
    invariants: &Invariants,
    threads: u32,
    stash: [Value; 2],
) -> Kept {
    let batched: u32 =
        invariants.instructions.iter().filter_map(|it| batched_bytes(kernel.at(*it))).sum();
    let stashes = batched * threads > REGISTER_BYTES / 4;

    let copies: BTreeMap<BlockId, BlockId> =
        found.blocks.iter().copied().zip(kernel.blocks.len()..).collect();
    let (mut stash_bytes, mut kept) = (0, Vec::new());
    for &id in &found.blocks {
        let (mut first, mut later) = (Vec::new(), Vec::new());
        for (position, instruction) in
            std::mem::take(&mut kernel.blocks[id].code).into_iter().enumerate()
        {
            first.push(instruction.clone());
            let is_kept =
                invariants.instructions.contains(&(id, position)) && is_worth_keeping(&instruction);
            match batched_bytes(&instruction).filter(|_| stashes) {
                None if is_kept => kept.extend(instruction.results),
                Some(bytes) if is_kept && stash_bytes + threads * bytes <= MOST_STASH_BYTES => {
                    let (address, bits) = (stash[usize::from(bytes == 8)], 8 * bytes);
                    first.push(
                        ptx!(&*format!("st.shared.b{bits}"), address, instruction.results[0])
                            .at(stash_bytes),
                    );
                    let load = ptx!(&*format!("ld.shared.b{bits}"), address).at(stash_bytes);
                    later.push(Instruction {
                        results: instruction.results,
                        line: instruction.line,
                        ..load
                    });
                    stash_bytes += threads * bytes;
                }
                _ => later.push(instruction),
            }
        }
        let mut copy = Block { code: later, ..kernel.blocks[id].clone() };
        // A check that let the first trip through lets every trip through.
        let inside: Vec<_> =
            copy.exit.edges().iter().filter(|edge| copies.contains_key(&edge.to)).collect();
        if let (true, [only]) = (invariants.branches.contains(&id), &inside[..]) {
            copy.exit = Exit::Jump((*only).clone());
        }
        copy.exit.retarget(|to| copies.get(&to).copied().unwrap_or(to));
        kernel.blocks.push(copy);
        kernel.blocks[id].code = first;
        kernel.blocks[id].exit.retarget(|to| if to == found.header { copies[&to] } else { to });
    }
    // A later trip takes the first one's path, and so reads nothing that that one skipped.
    let skipped: Vec<_> =
        kept.into_iter().map(|value| kernel.copy(value, Operand::Undefined)).collect();
    kernel.blocks[found.header].code.splice(0..0, skipped);
    Kept {
        shared_bytes: stash_bytes,
        bytes_per_thread: if stashes { stash_bytes / threads } else { batched },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::{Sample, THREADS};

    /// The invariant loads of a loop of three trips, which must mean the same afterwards.
    fn loads_after_peeling(trip: &str) -> usize {
        let before = Sample::new(&format!(
            "mov.b64 %rd1, 0; mov.b64 %rd2, 1; $TRIP: warpweft.group_loop; {trip}
            add.s64 %rd1, %rd1, 1; setp.lt.u64 %p1, %rd1, 3; @%p1 bra $TRIP; put %rd2"
        ));
        let after = before.after(|kernel| keep_invariants(kernel, THREADS));
        after.assert_means_the_same_as(&before);
        after.count("ld.global")
    }

    #[test]
    fn later_trips_keep_what_the_first_loaded() {
        let trip = "get %rd3, keys, %i; get %rd4, table, %rd3; mad.lo.s64 %rd2, %rd2, 3, %rd4;";
        assert_eq!(loads_after_peeling(trip), 2);
    }

    #[test]
    fn a_load_that_can_change_is_made_again() {
        let at_the_trip = "get %rd3, table, %rd1; add.s64 %rd2, %rd2, %rd3;";
        let of_a_store = "ld.u32 %rd3, [%own]; add.s64 %rd2, %rd2, %rd3; put %rd2;";
        let on_later_trips = "setp.eq.u64 %p2, %rd1, 0; @%p2 bra $SKIP;
            get %rd3, table, %i; add.s64 %rd2, %rd2, %rd3; $SKIP:";
        for trip in [at_the_trip, of_a_store, on_later_trips] {
            assert_eq!(loads_after_peeling(trip), 2, "{trip}");
        }
    }
}
