//! Dominators, loops and paths.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::ptx::ir::{BlockId, Exit, Function, Instruction, Point};

/// A tree in which a node's ancestors are those that every path from the root to it passes.
pub struct Dominators {
    parents: Vec<Option<BlockId>>,
    /// `None` for a node that the root does not reach.
    depths: Vec<Option<usize>>,
}

impl Dominators {
    pub fn new(root: BlockId, edges: impl Iterator<Item = (BlockId, BlockId)>) -> Self {
        let graph = DiGraph::<(), (), usize>::from_edges(edges.chain([(root, root)]));
        let tree = dominators::simple_fast(&graph, NodeIndex::new(root));
        let parent = |node| tree.immediate_dominator(node).map(NodeIndex::index);
        let parents: Vec<_> = graph.node_indices().map(parent).collect();
        let mut depths = vec![None; parents.len()];
        let mut breadth_first = petgraph::visit::Bfs::new(&graph, NodeIndex::new(root));
        while let Some(node) = breadth_first.next(&graph) {
            let above = parents[node.index()].and_then(|parent| depths[parent]);
            depths[node.index()] = Some(above.map_or(0, |depth| depth + 1));
        }
        Self { parents, depths }
    }

    pub fn of(function: &Function) -> Self {
        Self::new(0, function.edges().map(|(from, edge)| (from, edge.to)))
    }

    /// Post-dominators, without the paths that end in a panic. The root is one past the last block.
    pub fn backwards(function: &Function) -> Self {
        let end = function.blocks.len();
        let last = returning(function).map(|block| (end, block));
        Self::new(end, function.edges().map(|(from, edge)| (edge.to, from)).chain(last))
    }

    pub fn parent(&self, node: BlockId) -> Option<BlockId> {
        *self.parents.get(node)?
    }

    /// From `node` itself up to the root.
    pub fn ancestors(&self, node: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(Some(node), |node| self.parent(*node))
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let depth = |node: BlockId| *self.depths.get(node)?;
        let distance = || depth(below)?.checked_sub(depth(above)?);
        distance().is_some_and(|distance| self.ancestors(below).nth(distance) == Some(above))
    }

    /// Whether no path reaches `later` without passing `earlier`.
    pub fn precedes(&self, earlier: Point, later: Point) -> bool {
        if earlier.0 == later.0 { earlier.1 < later.1 } else { self.dominates(earlier.0, later.0) }
    }
}

fn returning(function: &Function) -> impl Iterator<Item = BlockId> {
    (0..function.blocks.len()).filter(|block| matches!(function.blocks[*block].exit, Exit::Return))
}

/// The nodes that `next` leads to from `starts`, which are among them, without entering `fence`.
pub fn reachable<Next: IntoIterator<Item = BlockId>>(
    starts: impl IntoIterator<Item = BlockId>,
    fence: Option<BlockId>,
    next: impl Fn(BlockId) -> Next,
) -> BTreeSet<BlockId> {
    let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(starts));
    while let Some(node) = pending.pop() {
        if Some(node) != fence && reached.insert(node) {
            pending.extend(next(node));
        }
    }
    reached
}

/// The blocks from which a thread can still finish. The rest lead only to panics.
pub fn can_return(function: &Function) -> BTreeSet<BlockId> {
    let predecessors = function.predecessors();
    reachable(returning(function), None, |block| predecessors[block].iter().copied())
}

pub struct Loop {
    pub header: BlockId,
    pub blocks: BTreeSet<BlockId>,
}

impl Loop {
    /// The natural loops, one for each header.
    pub fn all(function: &Function) -> Vec<Self> {
        let (dominators, predecessors) = (Dominators::of(function), function.predecessors());
        let mut latches: BTreeMap<BlockId, Vec<BlockId>> = BTreeMap::new();
        for (from, edge) in
            function.edges().filter(|(from, edge)| dominators.dominates(edge.to, *from))
        {
            latches.entry(edge.to).or_default().push(from);
        }
        let found = latches.into_iter().map(|(header, latches)| {
            let mut blocks =
                reachable(latches, Some(header), |block| predecessors[block].iter().copied());
            blocks.insert(header);
            Self { header, blocks }
        });
        found.collect()
    }

    /// Those that contain none of the others.
    pub fn innermost(mut loops: Vec<Self>) -> Vec<Self> {
        let headers: BTreeSet<_> = loops.iter().map(|found| found.header).collect();
        loops.retain(|outer| outer.blocks.intersection(&headers).count() == 1);
        loops
    }

    pub fn instructions<'a>(
        &'a self,
        function: &'a Function,
    ) -> impl Iterator<Item = &'a Instruction> + Clone {
        self.blocks.iter().flat_map(|block| &function.blocks[*block].code)
    }
}
