//! Turns fused units into nodes, joined by the fewest edges that keep every hazard ordered.

use fixedbitset::FixedBitSet;

use super::fuse::Unit;
use super::hazard::Hazards;
use super::{Control, Edge, Hazard, Node, Program, Stage, Work};

pub fn order(
    program: &Program,
    units: Vec<Unit>,
    control: Option<Control>,
    stages: &mut Vec<Stage>,
) -> Vec<Node> {
    let hazards = Hazards::new(program);
    let steps: Vec<_> = units.iter().map(Unit::steps).collect();
    let mut ancestry: Vec<FixedBitSet> = Vec::new();
    let mut nodes = Vec::new();
    for (position, unit) in units.into_iter().enumerate() {
        let mut ancestors = FixedBitSet::with_capacity(steps.len());
        let mut after = Vec::new();
        // Latest first, so that whatever a later edge implies is known before it is considered.
        for from in (0..position).rev() {
            if ancestors[from] {
                continue;
            }
            let pairs = steps[from]
                .iter()
                .flat_map(|first| steps[position].iter().map(move |second| (*first, *second)));
            let mut found: Vec<Hazard> =
                pairs.flat_map(|(first, second)| hazards.between(first, second)).collect();
            found.sort_unstable();
            found.dedup_by_key(|hazard| hazard.resource);
            if !found.is_empty() {
                ancestors.insert(from);
                ancestors.union_with(&ancestry[from]);
                after.insert(0, Edge { from, hazards: found });
            }
        }
        ancestry.push(ancestors);
        let work = match unit {
            Unit::Loop { control, body } => {
                Work::Loop { control, body: order(program, body, Some(control), stages) }
            }
            Unit::Stage { steps, renamed } => {
                let (parallel, serial) =
                    steps.iter().partition(|step| program.steps[**step].range().is_some());
                stages.push(Stage { parallel, serial, renamed, control, columns: Vec::new() });
                Work::Stage(stages.len() - 1)
            }
        };
        nodes.push(Node { work, after });
    }
    // Even a group that does nothing needs a kernel to look at its inputs' poison.
    if stages.is_empty() {
        stages.push(Stage::default());
        nodes.push(Node { work: Work::Stage(0), after: Vec::new() });
    }
    nodes
}
