//! Finds a kernel's loops.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use petgraph::algo::dominators::{self, Dominators};
use petgraph::graph::{DiGraph, NodeIndex};

use super::function::{BlockId, Function};
use super::instruction::Instruction;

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

/// The dominator tree of the graph with these edges.
pub fn dominator_tree(
    root: usize,
    edges: impl Iterator<Item = (usize, usize)>,
) -> Dominators<NodeIndex<usize>> {
    let graph = DiGraph::<(), (), usize>::from_edges(edges.chain([(root, root)]));
    dominators::simple_fast(&graph, NodeIndex::new(root))
}

/// The natural loops, one for each header.
pub fn find(kernel: &Function) -> Vec<Loop> {
    let edges =
        || {
            kernel.blocks.iter().enumerate().flat_map(|(from, block)| {
                block.exit.targets().into_iter().map(move |to| (from, to))
            })
        };
    let (tree, predecessors) = (dominator_tree(0, edges()), kernel.predecessors());
    let dominates = |above: BlockId, below: BlockId| {
        tree.dominators(NodeIndex::new(below))
            .is_some_and(|mut chain| chain.any(|node| node.index() == above))
    };
    let mut loops: BTreeMap<BlockId, BTreeSet<BlockId>> = BTreeMap::new();
    for (latch, header) in edges().filter(|(from, to)| dominates(*to, *from)) {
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

/// Whether a work-item calls a function, or has a loop that does not walk through data it looked
/// up, as one over a sparse row does. Then the size of the data says little about the work.
pub fn has_open_ended(kernel: &Function) -> bool {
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
    let is_bounded = |found: &Loop| {
        let walks = |load: &Instruction| {
            load.is_plain_load() && load.uses().any(|register| looked_up.contains(register))
        };
        let spins = |load: &Instruction| {
            load.operation() == "ld"
                && (load.has_modifier("relaxed") || load.has_modifier("acquire"))
        };
        found.instructions(kernel).any(|instruction| walks(instruction) || spins(instruction))
    };
    let calls = kernel
        .instructions()
        .flat_map(Instruction::inner)
        .any(|inner| inner.operation() == "call" && inner.operands.len() > 2);
    calls || !find(kernel).iter().all(is_bounded)
}
