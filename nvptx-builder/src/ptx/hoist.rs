//! Keeps a resident loop's read-only data on the chip.
//!
//! Each barrier empties the L1 cache, so every trip would fetch its matrix rows again. This pass
//! runs the first trip as it stands, and later trips in a copy that lacks whatever must give the
//! same result again: loads of constant memory, what follows from them, and their bounds checks.
//! The results simply stay in their registers, or in shared memory where registers are short.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::function::{BlockId, Exit, Function, REGISTER_BYTES};
use super::instruction::{Instruction, ptx};
use super::loops::{self, Loop, TRIP, Tree};
use super::spaces::DYNAMIC;

/// A kernel that needs more shared memory than its GPU has is passed over at submit.
const MOST_STASH_BYTES: u32 = 200 * 1024;

/// For the loop that keeps the most.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hoisted {
    /// The shared memory that the kernel now needs.
    pub shared_bytes: u32,
    /// What one thread's batches keep, there or in registers.
    pub kept_bytes: u32,
}

pub fn hoist_invariants(kernel: &mut Function, threads: u32) -> Hoisted {
    if !kernel.instructions().any(|instruction| instruction.opcode == TRIP) {
        return Hoisted::default();
    }
    let mut marked = loops::find(kernel);
    marked.retain(|found| found.has_note(kernel, TRIP));
    let mut definitions: HashMap<String, usize> = HashMap::new();
    kernel
        .instructions()
        .flat_map(Instruction::defines)
        .for_each(|register| *definitions.entry(register).or_default() += 1);
    let hoisted = loops::innermost(marked).into_iter().map(|found| {
        let invariants = Invariants::of(kernel, &found, &definitions);
        peel(kernel, &found, &invariants, threads)
    });
    let hoisted = hoisted.max().unwrap_or_default();
    kernel.take_note(TRIP);
    if hoisted.shared_bytes > 0 {
        kernel.declarations.push(".reg .b32 %stash32, %stash64;".into());
        let address = |bits: u32| {
            ptx!(
                "{{ .reg .b32 base; mov.u32 base, {DYNAMIC}; mov.u32 %stash{bits}, %tid.x; mad.lo.u32 %stash{bits}, %stash{bits}, {}, base; }}",
                bits / 8
            )
        };
        kernel.blocks[0].code.splice(0..0, [address(32), address(64)]);
    }
    hoisted
}

/// What every trip round a loop repeats exactly.
#[derive(Default)]
struct Invariants {
    instructions: HashSet<(BlockId, usize)>,
    branches: HashSet<BlockId>,
}

impl Invariants {
    fn of(kernel: &Function, found: &Loop, definitions: &HashMap<String, usize>) -> Self {
        // One trip as a graph: edges to the header lead to `end`, and edges out of the loop are gone.
        let end = kernel.blocks.len();
        let successors = |block: BlockId| -> Vec<BlockId> {
            let inside = kernel.blocks[block]
                .exit
                .targets()
                .into_iter()
                .filter(|next| found.blocks.contains(next));
            inside.map(|next| if next == found.header { end } else { next }).collect()
        };
        let reversed = found
            .blocks
            .iter()
            .flat_map(|block| successors(*block).into_iter().map(move |next| (next, *block)));
        let post_dominators = Tree::new(end, reversed);

        let mut varying: HashSet<String> =
            found.instructions(kernel).flat_map(Instruction::defines).collect();
        // Blocks that one trip may run and another not, or that a trip may run twice.
        let mut unsteady: HashSet<BlockId> = loops::find(kernel)
            .into_iter()
            .filter(|inner| inner.header != found.header && found.blocks.contains(&inner.header))
            .flat_map(|inner| inner.blocks)
            .collect();
        let mut invariants = Self::default();
        for block in kernel.forward_order().into_iter().filter(|block| found.blocks.contains(block))
        {
            let is_steady = !unsteady.contains(&block);
            for (position, instruction) in
                kernel.blocks[block].code.iter().enumerate().filter(|_| is_steady)
            {
                let defined = instruction.defines();
                if (instruction.is_pure()
                    || instruction.has_modifier("nc")
                    || instruction.buffer.is_some())
                    && defined.iter().all(|register| definitions.get(register) == Some(&1))
                    && instruction.uses().all(|register| !varying.contains(register))
                {
                    invariants.instructions.insert((block, position));
                    defined.iter().for_each(|register| _ = varying.remove(register));
                }
            }
            let Exit::Branch { predicate, .. } = &kernel.blocks[block].exit else { continue };
            if is_steady && !varying.contains(predicate) {
                invariants.branches.insert(block);
            } else if successors(block).len() == 2 {
                let meeting = post_dominators.ancestors(block).nth(1).unwrap_or(end);
                let (mut seen, mut pending) = (HashSet::from([meeting, end]), successors(block));
                while let Some(next) = pending.pop() {
                    if seen.insert(next) {
                        unsteady.insert(next);
                        pending.extend(successors(next));
                    }
                }
            }
        }
        invariants
    }
}

/// Addresses are cheaper to compute again than to keep: each would take two registers.
fn is_worth_keeping(instruction: &Instruction) -> bool {
    let is_wide_integer =
        ["b64", "s64", "u64", "wide"].iter().any(|modifier| instruction.has_modifier(modifier));
    match instruction.operation() {
        "ld" => !instruction.has_modifier("param"),
        "mov" | "cvta" => false,
        "add" | "sub" | "mul" | "mad" | "shl" | "cvt" => !is_wide_integer,
        _ => true,
    }
}

/// Adds the copy for later trips.
fn peel(kernel: &mut Function, found: &Loop, invariants: &Invariants, threads: u32) -> Hoisted {
    let is_batched = |instruction: &Instruction| {
        instruction.zeroed
            && instruction.defines().len() == 1
            && [32, 64].contains(&instruction.bits())
    };
    let kept = invariants
        .instructions
        .iter()
        .map(|(block, position)| &kernel.blocks[*block].code[*position]);
    let batched_bytes: u32 =
        kept.filter(|instruction| is_batched(instruction)).map(|load| load.bits() / 8).sum();
    let stashes = batched_bytes * threads > REGISTER_BYTES / 4;

    let copies: BTreeMap<BlockId, BlockId> =
        found.blocks.iter().copied().zip(kernel.blocks.len()..).collect();
    let mut stash_bytes = 0;
    for &block in &found.blocks {
        let (mut first, mut later) = (Vec::new(), Vec::new());
        for (position, instruction) in
            std::mem::take(&mut kernel.blocks[block].code).into_iter().enumerate()
        {
            first.push(instruction.clone());
            if !invariants.instructions.contains(&(block, position))
                || !is_worth_keeping(&instruction)
            {
                later.push(instruction);
            } else if stashes && is_batched(&instruction) {
                let (bits, register) = (instruction.bits(), &instruction.operands[0]);
                if stash_bytes + threads * bits / 8 > MOST_STASH_BYTES {
                    later.push(instruction);
                    continue;
                }
                first.push(ptx!("st.shared.b{bits} [%stash{bits}+{stash_bytes}], {register}"));
                later.push(ptx!("ld.shared.b{bits} {register}, [%stash{bits}+{stash_bytes}]"));
                stash_bytes += threads * bits / 8;
            }
        }
        let mut exit = kernel.blocks[block].exit.clone();
        // A check that let the first trip through lets every trip through.
        let inside: Vec<_> =
            exit.targets().into_iter().filter(|next| copies.contains_key(next)).collect();
        if let (true, [next]) = (invariants.branches.contains(&block), &inside[..]) {
            exit = Exit::Jump(*next);
        }
        exit.retarget(|target| copies.get(&target).copied().unwrap_or(target));
        kernel.add_block(later, exit);
        kernel.blocks[block].code = first;
        kernel.blocks[block]
            .exit
            .retarget(|target| if target == found.header { copies[&target] } else { target });
    }
    Hoisted {
        shared_bytes: stash_bytes,
        kept_bytes: if stashes { stash_bytes / threads } else { batched_bytes },
    }
}
