//! Merges steps into stages.
//!
//! Each step starts as a unit of its own. A new unit absorbs every earlier one that it meets,
//! unless a third unit must run between the two, or their steps cannot share a kernel. The merged
//! unit runs where the later one would have, so a step drifts to the stage that shares its data.

use fixedbitset::FixedBitSet;

use super::rename;
use crate::ir::{
    Action, BufferId, Control, Hazards, Item, Passes, Program, Reach, Resource, Shape, Step, StepId,
};

/// Bounds on a stage, which keep its registers and its compile time modest.
const MOST_STEPS: usize = 32;
const MOST_BUFFERS: usize = 24;
const MOST_REDUCTIONS: usize = 8;

/// A stage or a loop. A list of units is in an order in which they can run.
pub enum Unit {
    Stage { steps: Vec<StepId>, renamed: Vec<BufferId> },
    Loop { control: Control, body: Vec<Unit> },
}

impl Unit {
    pub fn step(step: StepId) -> Self {
        Self::Stage { steps: vec![step], renamed: Vec::new() }
    }

    pub fn steps(&self) -> Vec<StepId> {
        match self {
            Self::Stage { steps, .. } => steps.clone(),
            Self::Loop { body, .. } => body.iter().flat_map(Self::steps).collect(),
        }
    }

    /// Each buffer that a stage renames, with each of that stage's steps.
    pub fn renamings(&self) -> Vec<(BufferId, StepId)> {
        match self {
            Self::Stage { steps, renamed } => renamed
                .iter()
                .flat_map(|buffer| steps.iter().map(|step| (*buffer, *step)))
                .collect(),
            Self::Loop { body, .. } => body.iter().flat_map(Self::renamings).collect(),
        }
    }
}

/// Fuses the whole program, adding the steps that renaming and swapping need.
pub fn fuse(program: &mut Program, passes: Passes, notes: &mut Vec<String>) -> Vec<Unit> {
    rename::pin_passed(program);
    let mut units = Vec::new();
    for item in program.body.clone() {
        let outermost = item.steps();
        let unit = Fuser::new(program, passes, Some(&outermost), notes).item(&item);
        units.extend(rename::prepare(program, &unit, notes).into_iter().map(Unit::step));
        units.push(unit);
    }
    let renamings = units.iter().flat_map(Unit::renamings);
    let renamings: Vec<_> =
        renamings.filter(|(_, step)| program.steps[*step].range().is_some()).collect();
    program.pairs = rename::pairs(program, &renamings);
    units.extend(rename::settle(program).into_iter().map(Unit::step));
    Fuser::new(program, passes, None, notes).list(units)
}

struct Fuser<'a> {
    program: &'a Program,
    hazards: Hazards<'a>,
    passes: Passes,
    /// The steps of the outermost loop around the list, if any.
    enclosing: Option<&'a [StepId]>,
    notes: &'a mut Vec<String>,
}

/// A set of the list's units that will run as one.
struct Cluster {
    /// Positions in the list, ascending. Empty once absorbed.
    members: Vec<usize>,
    renamed: Vec<BufferId>,
    /// The clusters that must finish first, directly or not.
    ancestors: FixedBitSet,
}

impl<'a> Fuser<'a> {
    fn new(
        program: &'a Program,
        passes: Passes,
        enclosing: Option<&'a [StepId]>,
        notes: &'a mut Vec<String>,
    ) -> Self {
        Self { program, hazards: Hazards::new(program), passes, enclosing, notes }
    }

    fn item(&mut self, item: &Item) -> Unit {
        match item {
            Item::Step(step) => Unit::step(*step),
            Item::Loop { control, body } => {
                let units = body.iter().map(|item| self.item(item)).collect();
                Unit::Loop { control: *control, body: self.list(units) }
            }
        }
    }

    fn list(&mut self, units: Vec<Unit>) -> Vec<Unit> {
        if !self.passes.fusion {
            return units;
        }
        let steps: Vec<_> = units.iter().map(Unit::steps).collect();
        let program = self.program;
        let stands_alone = |position: usize| {
            let first = || &program.steps[steps[position][0]];
            // The runtime leaves out a stage that would move a pair back to where it is.
            let is_optional = |argument| program.pair_of(argument).is_some();
            matches!(units[position], Unit::Loop { .. })
                || first().runs_alone()
                || program.restored_by(first()).is_some_and(is_optional)
        };
        let steps_of = |members: &[usize]| -> Vec<StepId> {
            members.iter().flat_map(|member| &steps[*member]).copied().collect()
        };
        let mut clusters: Vec<Cluster> = Vec::new();
        for new in 0..units.len() {
            let mut ancestors = FixedBitSet::with_capacity(units.len());
            for (old, cluster) in clusters.iter().enumerate().rev() {
                if !ancestors[old] && self.conflict(&steps_of(&cluster.members), &steps[new]) {
                    ancestors.insert(old);
                    ancestors.union_with(&cluster.ancestors);
                }
            }
            clusters.push(Cluster { members: vec![new], renamed: Vec::new(), ancestors });
            for old in (0..new).rev().filter(|old| !stands_alone(*old) && !stands_alone(new)) {
                if clusters[old].members.is_empty() || separated(&clusters, old, new) {
                    continue;
                }
                let (old_steps, new_steps) =
                    (steps_of(&clusters[old].members), steps_of(&clusters[new].members));
                // Folding scalar steps must not make real work wait for other real work.
                let delays = |work: usize, scalars: usize| {
                    let mut added =
                        clusters[scalars].ancestors.difference(&clusters[work].ancestors);
                    added.any(|other| {
                        other != work
                            && (stands_alone(other)
                                || !self.only_scalars(&steps_of(&clusters[other].members)))
                    })
                };
                let wanted = match (self.only_scalars(&old_steps), self.only_scalars(&new_steps)) {
                    (true, true) => !delays(old, new) || !delays(new, old),
                    (false, true) => clusters[new].ancestors[old] && !delays(old, new),
                    (true, false) => !delays(new, old),
                    (false, false) => {
                        self.share_an_element(&old_steps, &new_steps)
                            || self.only_zeroes_for_a_call(&old_steps)
                            || self.only_zeroes_for_a_call(&new_steps)
                    }
                };
                if !wanted {
                    continue;
                }
                let mut members =
                    [clusters[old].members.as_slice(), &clusters[new].members].concat();
                members.sort_unstable();
                if let Ok(renamed) = self.share_a_kernel(&steps_of(&members)) {
                    absorb(&mut clusters, old, new, members, renamed);
                }
            }
        }
        let order = runnable_order(&clusters);
        let is_loop = |cluster: usize| matches!(units[cluster], Unit::Loop { .. });
        for (position, &new) in order.iter().enumerate().skip(1).filter(|(_, new)| !is_loop(**new))
        {
            // The stage that it would most naturally have joined.
            let waited_for = order[..position].iter().rfind(|old| clusters[new].ancestors[**old]);
            let old = *waited_for.unwrap_or(&order[position - 1]);
            let [old_steps, new_steps] = [old, new].map(|it| steps_of(&clusters[it].members));
            let note = self.why_apart(&old_steps, is_loop(old), &new_steps);
            self.notes.extend((!self.notes.contains(&note)).then_some(note));
        }
        let mut units: Vec<_> = units.into_iter().map(Some).collect();
        let merged = order.into_iter().map(|index| match units[index].take() {
            Some(nested @ Unit::Loop { .. }) => nested,
            _ => Unit::Stage {
                steps: steps_of(&clusters[index].members),
                renamed: clusters[index].renamed.clone(),
            },
        });
        merged.collect()
    }

    fn conflict(&self, earlier: &[StepId], later: &[StepId]) -> bool {
        earlier.iter().any(|first| {
            later.iter().any(|second| !self.hazards.between(*first, *second).is_empty())
        })
    }

    fn only_scalars(&self, steps: &[StepId]) -> bool {
        steps.iter().all(|step| self.program.steps[*step].shape == Shape::Scalar)
    }

    /// Such a step has no later one to join, and is not worth a launch of its own.
    fn only_zeroes_for_a_call(&self, steps: &[StepId]) -> bool {
        let steps_after = |zero: StepId| &self.program.steps[zero + 1..];
        steps.iter().all(|id| {
            let step = &self.program.steps[*id];
            let uses = |later: &&Step| {
                later.accesses.iter().any(|access| access.buffer == step.accesses[0].buffer)
            };
            step.action == Action::Zero
                && steps_after(*id).iter().find(uses).is_some_and(Step::is_bound_at_submit)
        })
    }

    /// Steps with no element in common stay apart, as parallel branches.
    fn share_an_element(&self, first: &[StepId], second: &[StepId]) -> bool {
        let own = |steps: &[StepId]| -> Vec<BufferId> {
            let accesses = steps.iter().flat_map(|step| &self.program.steps[*step].accesses);
            accesses.filter(|access| access.mode.is_own()).map(|access| access.buffer).collect()
        };
        let second = own(second);
        own(first).iter().any(|buffer| second.contains(buffer))
    }

    /// The buffers to rename so that `ids` can be one stage, or why they cannot.
    fn share_a_kernel(&self, ids: &[StepId]) -> Result<Vec<BufferId>, String> {
        let steps: Vec<&Step> = ids.iter().map(|id| &self.program.steps[*id]).collect();
        let parallel: Vec<_> = steps.iter().filter(|step| step.range().is_some()).collect();
        let Some(first) = parallel.first() else {
            return Ok(Vec::new());
        };
        if parallel.iter().any(|step| !self.program.have_same_items(step, first)) {
            return Err("their ranges are not known to be equal".into());
        }
        if parallel.iter().any(|step| step.guards != first.guards) {
            return Err("they run under different conditions".into());
        }
        let mut buffers: Vec<_> =
            parallel.iter().flat_map(|step| &step.accesses).map(|access| access.buffer).collect();
        buffers.sort_unstable();
        buffers.dedup();
        let reductions: usize = parallel.iter().map(|step| step.reduced_size()).sum();
        if parallel.len() > MOST_STEPS
            || buffers.len() > MOST_BUFFERS
            || reductions > MOST_REDUCTIONS
        {
            return Err("the stage is full".into());
        }
        let mut renamed = Vec::new();
        for (position, later) in
            ids.iter().enumerate().filter(|(position, _)| steps[*position].range().is_some())
        {
            for hazard in
                ids[..position].iter().flat_map(|earlier| self.hazards.between(*earlier, *later))
            {
                match (hazard.reach, hazard.resource) {
                    (Reach::Own, _) => {}
                    (Reach::DryRun, _)
                        if steps[..position]
                            .iter()
                            .all(|it| it.range().is_none() || it.can_run_dry()) => {}
                    (Reach::Renamable, Resource::Buffer(buffer)) => {
                        rename::allowed(self.program, self.passes, self.enclosing, buffer, first)?;
                        renamed.push(buffer);
                    }
                    (_, Resource::Buffer(buffer)) => {
                        return Err(format!(
                            "items need each other's elements of `{}`",
                            self.program.buffers[buffer].name
                        ));
                    }
                    (_, Resource::Panic) => {
                        return Err("it might never end on data that the first rejects".into());
                    }
                    (_, Resource::Scalar(scalar)) => {
                        return Err(format!(
                            "`{}` is computed between them",
                            self.program.scalars[scalar].name
                        ));
                    }
                }
            }
        }
        renamed.sort_unstable();
        renamed.dedup();
        Ok(renamed)
    }

    fn why_apart(&self, old: &[StepId], is_loop: bool, new: &[StepId]) -> String {
        let steps = &self.program.steps;
        let main = |ids: &[StepId]| {
            &steps[*ids.iter().find(|id| steps[**id].shape != Shape::Scalar).unwrap_or(&ids[0])]
        };
        let (earlier, later, mut both) = (main(old), main(new), [old, new].concat());
        both.sort_unstable();
        let reason = match self.share_a_kernel(&both) {
            _ if let Some(reason) = later.why_alone() => reason.into(),
            _ if is_loop => "that is in a loop".into(),
            _ if let Some(reason) = earlier.why_alone() => reason.into(),
            Err(reason) => reason,
            Ok(_) if self.program.restored_by(later).is_some() => {
                "it runs only if a buffer has moved".into()
            }
            Ok(_) if !self.conflict(old, new) && !self.share_an_element(old, new) => {
                "they have no element in common, so they run side by side".into()
            }
            Ok(_) if self.only_scalars(old) || self.only_scalars(new) => {
                "other work would then have to wait".into()
            }
            Ok(_) if self.share_an_element(old, new) => {
                "another stage must run between them".into()
            }
            Ok(_) => "they have no own element in common".into(),
        };
        let shown = |step: &Step| format!("line {} ({})", step.line, step.label);
        format!("{} is not fused with {}: {reason}", shown(later), shown(earlier))
    }
}

/// Whether some third cluster must run between the two.
fn separated(clusters: &[Cluster], first: usize, second: usize) -> bool {
    let between = |before: usize, after: usize| {
        clusters[after].ancestors.ones().any(|middle| clusters[middle].ancestors[before])
    };
    between(first, second) || between(second, first)
}

fn absorb(
    clusters: &mut [Cluster],
    old: usize,
    new: usize,
    members: Vec<usize>,
    renamed: Vec<BufferId>,
) {
    let mut ancestors = &clusters[old].ancestors | &clusters[new].ancestors;
    ancestors.remove(old);
    ancestors.remove(new);
    for cluster in
        clusters.iter_mut().filter(|cluster| cluster.ancestors[old] || cluster.ancestors[new])
    {
        cluster.ancestors.union_with(&ancestors);
        cluster.ancestors.remove(old);
        cluster.ancestors.insert(new);
    }
    clusters[old].members.clear();
    clusters[old].ancestors.clear();
    clusters[new] = Cluster { members, renamed, ancestors };
}

/// The live clusters, each after its ancestors and otherwise in source order.
fn runnable_order(clusters: &[Cluster]) -> Vec<usize> {
    let mut waiting: Vec<_> =
        (0..clusters.len()).filter(|index| !clusters[*index].members.is_empty()).collect();
    waiting.sort_by_key(|index| clusters[*index].members[0]);
    let mut placed = FixedBitSet::with_capacity(clusters.len());
    let mut order = Vec::new();
    while let Some(next) =
        waiting.iter().position(|index| clusters[*index].ancestors.is_subset(&placed))
    {
        placed.insert(waiting[next]);
        order.push(waiting.remove(next));
    }
    assert!(waiting.is_empty(), "fusion made a cycle");
    order
}
