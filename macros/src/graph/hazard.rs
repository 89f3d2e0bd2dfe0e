//! Why one step must wait for another.

use super::{BufferId, Mode, Origin, Program, ScalarId, StepId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Resource {
    Buffer(BufferId),
    Scalar(ScalarId),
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
