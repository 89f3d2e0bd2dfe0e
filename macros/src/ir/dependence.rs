//! Why one step must wait for another.

use super::{BufferId, Likelihood, Mode, Origin, Place, Program, ScalarId, Shape, Step, StepId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Resource {
    Buffer(BufferId),
    Scalar(ScalarId),
    /// The later step might never end on data that the earlier one rejects.
    Panic,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum HazardKind {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Hazard {
    pub resource: Resource,
    pub kind: HazardKind,
    pub reach: Reach,
}

/// Which items of two parallel steps a hazard joins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Reach {
    /// Only an item with itself.
    Own,
    /// Any item's panic with a later loop. The two share a kernel if a dry run of the first comes before.
    DryRun,
    /// Any item's gather with a later write, which a shadow can take instead.
    Renamable,
    Any,
}

pub struct Hazards<'a> {
    program: &'a Program,
    families: Vec<BufferId>,
}

impl<'a> Hazards<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, families: program.families() }
    }

    pub fn between(&self, earlier: StepId, later: StepId) -> Vec<Hazard> {
        let (earlier, later) = (&self.program.steps[earlier], &self.program.steps[later]);
        let mut found = Vec::new();
        for first in &earlier.accesses {
            for second in
                later.accesses.iter().filter(|second| self.overlap(first.buffer, second.buffer))
            {
                let Some(kind) =
                    kind(first.mode.writes(), second.mode.reads(), second.mode.writes())
                else {
                    continue;
                };
                let reach = match (first.mode, second.mode) {
                    _ if first.buffer != second.buffer => Reach::Any,
                    (first, second) if first.is_own() && second.is_own() => Reach::Own,
                    (Mode::Gather, second) if second.is_own() => Reach::Renamable,
                    _ => Reach::Any,
                };
                found.push(Hazard { resource: Resource::Buffer(second.buffer), kind, reach });
            }
        }
        found.extend(self.panic_first(earlier, later));
        let mut scalar = |scalar, kind| {
            found.push(Hazard { resource: Resource::Scalar(scalar), kind, reach: Reach::Any });
        };
        for handle in earlier.holds.iter().filter(|handle| later.holds.contains(handle)) {
            scalar(*handle, HazardKind::WriteAfterWrite);
        }
        if let Some(written) = earlier.writes {
            let reads = later.inputs().any(|input| input == written);
            if reads || later.writes == Some(written) {
                scalar(
                    written,
                    if reads { HazardKind::ReadAfterWrite } else { HazardKind::WriteAfterWrite },
                );
            }
        }
        if let Some(written) = later.writes.filter(|written| earlier.writes != Some(*written))
            && earlier.inputs().any(|input| input == written)
        {
            scalar(written, HazardKind::WriteAfterRead);
        }
        found
    }

    /// Nearly any step may reject some data, so one that shares none with `later` must show that it does.
    fn panic_first(&self, earlier: &Step, later: &Step) -> Option<Hazard> {
        use Likelihood::*;
        let shares = |is_chosen: &dyn Fn(&ScalarId) -> bool| {
            later.reads.iter().filter(|it| is_chosen(it)).any(|it| earlier.reads.contains(it))
        };
        let is_struct = |scalar: &ScalarId| self.program.structs.contains(scalar);
        let shares_argument = || shares(&|it| self.program.scalars[*it].place == Place::Argument);
        let shares_buffer = || {
            let mut buffers = later.accesses.iter().map(|access| access.buffer);
            buffers.any(|buffer| earlier.accesses.iter().any(|it| self.overlap(it.buffer, buffer)))
                || shares(&is_struct)
        };
        let is_ordered = match (earlier.rejects, later.spins) {
            (Never, _) | (_, Never) => false,
            (Visibly, Visibly) => true,
            (Visibly, Possibly) if earlier.shape != Shape::Host => true,
            (Visibly, _) | (_, Visibly) => shares_buffer() || shares_argument(),
            (Possibly, Possibly) => earlier.only_checks() || shares_buffer(),
        };
        let is_elementwise = |step: &Step| {
            step.accesses.iter().all(|access| access.mode.is_own())
                && !step.reads.iter().any(is_struct)
        };
        let reach = match earlier.range() {
            Some(_) if is_elementwise(earlier) && is_elementwise(later) => Reach::Own,
            Some(_) => Reach::DryRun,
            None => Reach::Any,
        };
        is_ordered.then_some(Hazard {
            resource: Resource::Panic,
            kind: HazardKind::ReadAfterWrite,
            reach,
        })
    }

    /// For each dry run that a stage of these parallel steps needs, how many of them it makes.
    pub fn dry_runs(&self, steps: &[StepId]) -> Vec<usize> {
        let mut runs: Vec<usize> = Vec::new();
        for (position, later) in steps.iter().enumerate() {
            let mut unchecked = steps[runs.last().copied().unwrap_or(0)..position].iter();
            if unchecked
                .any(|it| self.between(*it, *later).iter().any(|it| it.reach == Reach::DryRun))
            {
                runs.push(position);
            }
        }
        runs
    }

    /// Names that swap stay distinct, since a swap writes both. Shadows and homes have no such step.
    fn overlap(&self, first: BufferId, second: BufferId) -> bool {
        let derived = |buffer: BufferId| {
            matches!(self.program.buffers[buffer].origin, Origin::Shadow(_) | Origin::Home(_))
        };
        self.program.overlap(first, second)
            || (self.families[first] == self.families[second]
                && (derived(first) || derived(second)))
    }
}

fn kind(first_writes: bool, second_reads: bool, second_writes: bool) -> Option<HazardKind> {
    match (first_writes, second_reads, second_writes) {
        (true, true, _) => Some(HazardKind::ReadAfterWrite),
        (true, false, _) => Some(HazardKind::WriteAfterWrite),
        (false, _, true) => Some(HazardKind::WriteAfterRead),
        (false, _, false) => None,
    }
}
