//! Turns fused units into nodes, joined by the fewest edges that keep every hazard ordered.

use fixedbitset::FixedBitSet;

use super::fuse::Unit;
use super::{Edge, Node, Stage, Work};
use crate::ir::{Control, Hazard, Hazards, Program, Resource};

pub fn order(
    program: &Program,
    units: Vec<Unit>,
    control: Option<Control>,
    stages: &mut Vec<Stage>,
) -> Vec<Node> {
    let hazards = Hazards::new(program);
    let steps: Vec<_> = units.iter().map(Unit::steps).collect();
    // The second set of each counts the nodes that it is checked by, which the runtime may leave out.
    let mut ancestry: Vec<[FixedBitSet; 2]> = Vec::new();
    let mut nodes = Vec::new();
    for (position, unit) in units.into_iter().enumerate() {
        let [mut ancestors, mut checkers] =
            [(); 2].map(|()| FixedBitSet::with_capacity(steps.len()));
        let (mut after, mut checked_by) = (Vec::new(), Vec::new());
        // Latest first, so that whatever a later edge implies is known before it is considered.
        for from in (0..position).rev() {
            if ancestors[from] {
                continue;
            }
            let pairs = steps[from]
                .iter()
                .flat_map(|first| steps[position].iter().map(move |second| (*first, *second)));
            let found = pairs.flat_map(|(first, second)| hazards.between(first, second));
            let (panics, mut found): (Vec<Hazard>, Vec<_>) =
                found.partition(|hazard| hazard.resource == Resource::Panic);
            found.sort_unstable();
            found.dedup_by_key(|hazard| hazard.resource);
            if !found.is_empty() {
                ancestors.insert(from);
                ancestors.union_with(&ancestry[from][0]);
                after.insert(0, Edge { from, hazards: found });
            } else if !panics.is_empty() && !checkers[from] {
                checked_by.insert(0, from);
            } else {
                continue;
            }
            checkers.insert(from);
            checkers.union_with(&ancestry[from][1]);
        }
        ancestry.push([ancestors, checkers]);
        let work = match unit {
            Unit::Loop { control, body } => {
                Work::Loop { control, body: order(program, body, Some(control), stages) }
            }
            Unit::Stage { steps, renamed } => {
                let (parallel, serial): (Vec<_>, _) =
                    steps.iter().partition(|step| program.steps[**step].range().is_some());
                let (dry_runs, columns) = (hazards.dry_runs(&parallel), Vec::new());
                stages.push(Stage { parallel, serial, renamed, control, columns, dry_runs });
                Work::Stage(stages.len() - 1)
            }
        };
        nodes.push(Node { work, after, checked_by });
    }
    // Even a group that does nothing needs a kernel to look at its inputs' poison.
    if stages.is_empty() {
        stages.push(Stage::default());
        nodes.push(Node { work: Work::Stage(0), after: Vec::new(), checked_by: Vec::new() });
    }
    nodes
}
