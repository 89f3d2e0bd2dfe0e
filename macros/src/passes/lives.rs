//! Which temporaries can share memory, because the schedule already orders their lives.

use std::collections::HashMap;
use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::{Node, Stage, StageId, Work};
use crate::ir::{BufferId, Origin, Program, Shape};

/// What needs memory for a while.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tenant {
    Temporary(BufferId),
    /// The temporaries of the groups that this stage calls.
    Calls(StageId),
}

/// A region of memory for each tenant, by number. A region is as large as its largest tenant.
pub fn regions(
    program: &Program,
    nodes: &[Node],
    stages: &[Stage],
    stored: &[bool],
) -> HashMap<Tenant, usize> {
    let mut order = Order { before: vec![FixedBitSet::new(); stages.len()], loops: Vec::new() };
    order.add(nodes, &FixedBitSet::with_capacity(stages.len()));
    let families = program.families();
    let mut users = vec![FixedBitSet::with_capacity(stages.len()); families.len()];
    let mut tenants = Vec::new();
    for (id, stage) in stages.iter().enumerate() {
        for step in stage.steps().map(|step| &program.steps[step]) {
            // Memory changes hands within a family, so its members live as long as any does.
            step.accesses.iter().for_each(|access| users[families[access.buffer]].insert(id));
            if step.shape == Shape::Call {
                tenants.push((Tenant::Calls(id), FixedBitSet::from_iter([id]), None));
            }
        }
    }
    for (id, buffer) in program.buffers.iter().enumerate().filter(|(id, _)| stored[*id]) {
        if matches!(buffer.origin, Origin::Temporary | Origin::Shadow(_)) {
            let life = order.with_loops(users[families[id]].clone());
            tenants.push((Tenant::Temporary(id), life, Some(buffer.len)));
        }
    }
    tenants.sort_by_key(|(_, life, _)| life.minimum());
    let (mut regions, mut chosen) = (Vec::<Vec<usize>>::new(), HashMap::new());
    for (index, (tenant, life, len)) in tenants.iter().enumerate() {
        let is_free = |region: &usize| {
            regions[*region].iter().all(|earlier| order.parts(&tenants[*earlier].1, life))
        };
        let is_alike =
            |region: &usize| regions[*region].iter().any(|other| tenants[*other].2 == *len);
        let free = (0..regions.len()).filter(is_free);
        let region = free.min_by_key(|region| !is_alike(region)).unwrap_or(regions.len());
        regions.resize(regions.len().max(region + 1), Vec::new());
        regions[region].push(index);
        chosen.insert(*tenant, region);
    }
    chosen
}

struct Order {
    /// For each stage, those that finish before it starts, in one trip round the loops about both.
    before: Vec<FixedBitSet>,
    /// The stages of each loop.
    loops: Vec<Range<StageId>>,
}

impl Order {
    /// Returns the stages inside `nodes`, all of which come after `earlier`.
    fn add(&mut self, nodes: &[Node], earlier: &FixedBitSet) -> FixedBitSet {
        let mut inside = FixedBitSet::with_capacity(earlier.len());
        let mut done_after: Vec<FixedBitSet> = Vec::new();
        for node in nodes {
            let mut done = earlier.clone();
            node.after.iter().for_each(|edge| done.union_with(&done_after[edge.from]));
            let own = match &node.work {
                Work::Stage(stage) => {
                    self.before[*stage] = done.clone();
                    FixedBitSet::from_iter([*stage])
                }
                Work::Loop { body, .. } => {
                    let own = self.add(body, &done);
                    self.loops.extend(own.minimum().zip(own.maximum()).map(|(a, b)| a..b + 1));
                    own
                }
            };
            inside.union_with(&own);
            done.union_with(&own);
            done_after.push(done);
        }
        inside
    }

    /// What is used both inside a loop and outside it lasts from one trip to the next.
    fn with_loops(&self, mut life: FixedBitSet) -> FixedBitSet {
        for stages in &self.loops {
            if (1..life.count_ones(..)).contains(&life.count_ones(stages.clone())) {
                life.insert_range(stages.clone());
            }
        }
        life
    }

    /// Whether one life has ended before the other starts.
    fn parts(&self, first: &FixedBitSet, second: &FixedBitSet) -> bool {
        second.ones().all(|stage| first.is_subset(&self.before[stage]))
    }
}
