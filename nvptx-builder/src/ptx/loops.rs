//! Finds a kernel's loops.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use petgraph::algo::dominators::{self, Dominators};
use petgraph::graph::{DiGraph, NodeIndex};

use super::function::{BlockId, Function};
use super::instruction::Instruction;

pub const DEALT: &str = "warpweft.dealt";
pub const TRIP: &str = "warpweft.trip";

pub struct Loop {
    pub header: BlockId,
    pub blocks: BTreeSet<BlockId>,
}

impl Loop {
    pub fn instructions<'a>(
        &'a self,
        kernel: &'a Function,
    ) -> impl Iterator<Item = &'a Instruction> {
        self.blocks.iter().flat_map(|block| &kernel.blocks[*block].code)
    }

    pub fn has_note(&self, kernel: &Function, note: &str) -> bool {
        self.instructions(kernel).any(|instruction| instruction.opcode == note)
    }
}

/// A tree of dominators.
pub struct Tree(Dominators<NodeIndex<usize>>);

impl Tree {
    pub fn new(root: usize, edges: impl Iterator<Item = (usize, usize)>) -> Self {
        let graph = DiGraph::<(), (), usize>::from_edges(edges.chain([(root, root)]));
        Self(dominators::simple_fast(&graph, NodeIndex::new(root)))
    }

    pub fn dominators(kernel: &Function) -> Self {
        Self::new(0, kernel.edges())
    }

    /// Leaves out the paths that end in a panic. The root is one past the last block.
    pub fn post_dominators(kernel: &Function) -> Self {
        let end = kernel.blocks.len();
        let returns =
            (0..end).filter(|block| kernel.blocks[*block].returns()).map(|block| (end, block));
        Self::new(end, kernel.edges().map(|(from, to)| (to, from)).chain(returns))
    }

    /// From `node` itself up to the root. Empty if the root does not reach it.
    pub fn ancestors(&self, node: usize) -> impl Iterator<Item = usize> {
        self.0.dominators(NodeIndex::new(node)).into_iter().flatten().map(NodeIndex::index)
    }
}

/// The natural loops, one for each header.
pub fn find(kernel: &Function) -> Vec<Loop> {
    let (tree, predecessors) = (Tree::dominators(kernel), kernel.predecessors());
    let mut loops: BTreeMap<BlockId, BTreeSet<BlockId>> = BTreeMap::new();
    for (latch, header) in
        kernel.edges().filter(|(from, to)| tree.ancestors(*from).any(|above| above == *to))
    {
        let blocks = loops.entry(header).or_insert_with(|| [header].into());
        let mut pending = vec![latch];
        while let Some(block) = pending.pop() {
            if blocks.insert(block) {
                pending.extend(&predecessors[block]);
            }
        }
    }
    loops.into_iter().map(|(header, blocks)| Loop { header, blocks }).collect()
}

/// The loops that contain none of the others.
pub fn innermost(mut loops: Vec<Loop>) -> Vec<Loop> {
    let headers: Vec<_> = loops.iter().map(|found| found.header).collect();
    loops.retain(|outer| {
        headers.iter().all(|header| *header == outer.header || !outer.blocks.contains(header))
    });
    loops
}

/// The registers whose values depend on something loaded.
pub fn looked_up(kernel: &Function) -> HashSet<String> {
    let mut looked_up: HashSet<String> = HashSet::new();
    let mut known = usize::MAX;
    while std::mem::replace(&mut known, looked_up.len()) != looked_up.len() {
        for instruction in kernel.instructions() {
            if instruction.is_plain_load()
                || instruction.uses().any(|register| looked_up.contains(register))
            {
                looked_up.extend(instruction.defines());
            }
        }
    }
    looked_up
}

/// Whether a work-item calls a function, or has a loop that does not walk through data it looked
/// up, as one over a sparse row does. Then the size of the data says little about the work.
pub fn has_open_ended(kernel: &Function) -> bool {
    let looked_up = looked_up(kernel);
    let is_bounded = |found: &Loop| {
        let walks = |load: &Instruction| {
            load.is_plain_load() && load.uses().any(|register| looked_up.contains(register))
        };
        let spins = |load: &Instruction| {
            load.has_modifier("relaxed")
                || load.inner().iter().any(|inner| inner.operation() == "vote")
        };
        found.instructions(kernel).any(|instruction| {
            walks(instruction)
                || spins(instruction)
                || instruction.starts_item()
                || instruction.opcode == TRIP
        })
    };
    let calls = kernel
        .instructions()
        .flat_map(Instruction::inner)
        .any(|inner| inner.operation() == "call" && inner.operands.len() > 2);
    calls || !find(kernel).iter().all(is_bounded)
}
