//! A group before scheduling.

use super::{Part, Space};

pub type BufferId = usize;
pub type ScalarId = usize;
pub type StepId = usize;
pub type SpaceId = usize;
/// A closure that holds the user's code.
pub type CodeId = usize;

#[derive(Clone, Default)]
pub struct Program {
    pub buffers: Vec<Buffer>,
    pub scalars: Vec<Scalar>,
    pub spaces: Vec<Space>,
    pub steps: Vec<Step>,
    /// Steps that depend on the arguments alone, run once at submit.
    pub prelude: Vec<Step>,
    /// The roles of each concurrent step, as parallel steps and tasks. The step itself has all
    /// their accesses and reads.
    pub roles: Vec<Vec<Step>>,
    /// The call steps, each with the prelude step that binds its arguments.
    pub calls: Vec<CallStep>,
    /// Pairs of buffers that trade memory only as the arguments decide. The runtime follows that, and
    /// gives each stage the addresses that hold by then.
    pub pairs: Vec<[BufferId; 2]>,
    pub body: Vec<Item>,
    pub results: Vec<ScalarId>,
}

/// Runs other groups, one after another.
#[derive(Clone)]
pub struct CallStep {
    pub step: StepId,
    /// Each `run` in it.
    pub sites: Vec<CallSite>,
}

#[derive(Clone)]
pub struct CallSite {
    /// Which of the groups that this one calls, or `None` for this one itself.
    pub callee: Option<usize>,
    /// The arguments that the device computes, by their position.
    pub links: Vec<(usize, ScalarId)>,
}

#[derive(Clone)]
pub enum Item {
    Step(StepId),
    Loop { control: Control, body: Vec<Item> },
}

#[derive(Clone, Copy)]
pub struct Control {
    /// The loop goes on while this is not zero. It guards every step of the body, unless `counted`.
    pub flag: ScalarId,
    /// The most trips, where that is known at submit.
    pub trips: Option<ScalarId>,
    /// The loop makes exactly those trips, and whatever runs it counts `flag` down.
    pub counted: bool,
}

#[derive(Clone)]
pub struct Buffer {
    pub name: String,
    /// Always known at submit.
    pub len: ScalarId,
    /// Likewise. With one axis it is `len`.
    pub shape: ScalarId,
    pub rank: usize,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Argument,
    Temporary,
    /// Where a renamed buffer is written.
    Shadow(BufferId),
    /// Like a shadow, but only the resident kernel uses it.
    Spare(BufferId),
    /// The memory that an argument came with, whichever name has it by now.
    Home(BufferId),
    Part(Part),
}

#[derive(Clone)]
pub struct Scalar {
    pub name: String,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// The length of a buffer argument.
    Length(BufferId),
    /// A value argument, which may be a struct of read-only buffers.
    Argument,
    /// Computed by the prelude.
    Host,
    Device,
}

/// A step runs only if `flag == wanted` for each of its guards.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Guard {
    pub flag: ScalarId,
    pub wanted: bool,
}

#[derive(Clone)]
pub struct Step {
    pub label: String,
    pub line: usize,
    pub shape: Shape,
    /// The indices of a parallel step, unless they are simply the numbers below its range.
    pub space: Option<SpaceId>,
    pub action: Action,
    pub guards: Vec<Guard>,
    /// At most one access for each buffer.
    pub accesses: Vec<Access>,
    pub reads: Vec<ScalarId>,
    /// Scalars that running the step takes, but that its closure is not given.
    pub also_reads: Vec<ScalarId>,
    /// The flags of the counted loops around it.
    pub counters: Vec<ScalarId>,
    /// The handles that it uses. Steps that share one run in order.
    pub holds: Vec<ScalarId>,
    pub writes: Option<ScalarId>,
    pub fits: Vec<Fit>,
    /// The kernel checks `fits`, since that cannot be done at submit.
    pub checks_lengths: bool,
}

/// What a step needs of a buffer's shape.
#[derive(Clone, Copy)]
pub struct Fit {
    pub buffer: BufferId,
    pub needed: ScalarId,
    /// Whether a larger one will not do.
    pub exact: bool,
    /// The buffer whose shape `needed` is.
    pub partner: Option<BufferId>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Once for each item below this scalar.
    Parallel(ScalarId),
    /// Once, on one thread, with whole buffers.
    Task,
    /// Once, touching no element.
    Scalar,
    /// Like a task, but on the host whatever the device.
    Host,
    /// As many roles as this scalar says, all running at once.
    Concurrent(ScalarId),
    /// The stages of other groups.
    Call,
    /// Whatever its closure puts on a stream, at submit.
    Foreign,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Call(CodeId),
    Reduce(CodeId, Reduction),
    /// Runs a team for each item, with so many bytes of shared memory.
    Team {
        code: CodeId,
        shared: ScalarId,
        /// Whether that may be more than none.
        shares: bool,
    },
    /// The last two accesses are the output and the blocks' records. The closure gets the rest.
    Scan(CodeId, Scan),
    /// Plays the roles at this index of the program's list.
    Play(usize),
    /// In the prelude: binds the calls of a call step, which has the same accesses.
    Bind(CodeId),
    /// Runs what that has bound.
    Run,
    /// Yields this result of the call that it reads.
    Returned(usize),
    /// Gives a counted loop its trips.
    Count(CodeId),
    /// Does nothing, so that calls have a stage to follow.
    Start,
    /// Swaps two buffers by their elements.
    Exchange,
    /// Declares a temporary.
    Zero,
    /// Copies the first half of the accesses to the second, reading all before writing any.
    Copy,
    Swap,
    Set(bool),
    /// Yields whether any of the buffers has left the memory it came with.
    Moved,
    /// Reads a range and a length, and yields the length, or zero if the range covers it.
    Uncovered,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    Sum,
    Min,
    Max,
    /// By the value's own operator.
    Combined,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scan {
    Exclusive,
    Inclusive,
    Compact,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub buffer: BufferId,
    pub mode: Mode,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Mode {
    ReadOwn,
    UpdateOwn,
    /// Writes its own element without looking at it, every time.
    OverwriteOwn,
    Gather,
    UpdateAll,
    /// Items write elements other than their own: atomically, or through disjoint views.
    Scatter,
    /// Shared by the roles of a concurrent step.
    Signals,
}

impl Mode {
    pub fn reads(self) -> bool {
        self != Self::OverwriteOwn
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::ReadOwn | Self::Gather)
    }

    pub fn is_own(self) -> bool {
        matches!(self, Self::ReadOwn | Self::UpdateOwn | Self::OverwriteOwn)
    }
}

impl Step {
    /// An unguarded step that touches nothing yet.
    pub fn new(label: impl Into<String>, line: usize, shape: Shape, action: Action) -> Self {
        Self {
            label: label.into(),
            line,
            shape,
            space: None,
            action,
            guards: Vec::new(),
            also_reads: Vec::new(),
            counters: Vec::new(),
            holds: Vec::new(),
            fits: Vec::new(),
            accesses: Vec::new(),
            reads: Vec::new(),
            writes: None,
            checks_lengths: false,
        }
    }

    pub fn access(mut self, buffer: BufferId, mode: Mode) -> Self {
        self.accesses.push(Access { buffer, mode });
        self
    }

    pub fn range(&self) -> Option<ScalarId> {
        match self.shape {
            Shape::Parallel(range) => Some(range),
            _ => None,
        }
    }

    /// The accesses that its closure makes: all but a scan's output and records.
    pub fn closure_accesses(&self) -> &[Access] {
        match (self.action, &self.accesses[..]) {
            (Action::Scan(..), [given @ .., _, _]) | (_, given) => given,
        }
    }

    pub fn is_team(&self) -> bool {
        matches!(self.action, Action::Team { .. })
    }

    /// Whether its closure runs at submit, and so can be given only what is known by then.
    pub fn is_bound_at_submit(&self) -> bool {
        matches!(self.shape, Shape::Call | Shape::Foreign)
    }

    /// Whether the step needs a launch of its own, which nothing can be fused into.
    pub fn runs_alone(&self) -> bool {
        matches!(self.shape, Shape::Host | Shape::Concurrent(_) | Shape::Call | Shape::Foreign)
            || matches!(self.action, Action::Team { .. } | Action::Scan(..))
    }

    /// Every scalar that the step looks at, its range and guards included.
    pub fn values(&self) -> impl Iterator<Item = ScalarId> {
        let guards = self.guards.iter().map(|guard| guard.flag);
        self.reads.iter().chain(&self.also_reads).copied().chain(self.range()).chain(guards)
    }

    /// Every scalar that it must wait for.
    pub fn inputs(&self) -> impl Iterator<Item = ScalarId> {
        self.values().chain(self.counters.iter().copied())
    }

    /// The room that its reduction takes, in units of eight bytes.
    pub fn reduced_size(&self) -> usize {
        match self.action {
            Action::Reduce(_, Reduction::Combined) => 4,
            _ => usize::from(self.is_reduction()),
        }
    }

    pub fn is_reduction(&self) -> bool {
        matches!(self.action, Action::Reduce(..))
    }
}

impl Item {
    pub fn without(items: &[Self], steps: &[StepId]) -> Vec<Self> {
        let keep = |item: &Self| match item {
            Self::Step(step) => (!steps.contains(step)).then_some(Self::Step(*step)),
            Self::Loop { control, body } => {
                let body = Self::without(body, steps);
                (!body.is_empty()).then_some(Self::Loop { control: *control, body })
            }
        };
        items.iter().filter_map(keep).collect()
    }

    /// The steps of this item, nested ones included, in order.
    pub fn steps(&self) -> Vec<StepId> {
        match self {
            Self::Step(step) => vec![*step],
            Self::Loop { body, .. } => body.iter().flat_map(Self::steps).collect(),
        }
    }
}

impl Program {
    pub fn add_scalar(&mut self, name: impl Into<String>, place: Place) -> ScalarId {
        self.scalars.push(Scalar { name: name.into(), place });
        self.scalars.len() - 1
    }

    pub fn add_buffer(
        &mut self,
        name: impl Into<String>,
        len: ScalarId,
        origin: Origin,
    ) -> BufferId {
        self.buffers.push(Buffer { name: name.into(), len, shape: len, rank: 1, origin });
        self.buffers.len() - 1
    }

    /// Adds a buffer with the shape of `like`.
    pub fn add_like(
        &mut self,
        name: impl Into<String>,
        like: BufferId,
        origin: Origin,
    ) -> BufferId {
        self.buffers.push(Buffer { name: name.into(), origin, ..self.buffers[like] });
        self.buffers.len() - 1
    }

    pub fn add_step(&mut self, step: Step) -> StepId {
        self.steps.push(step);
        self.steps.len() - 1
    }

    pub fn known_at_submit(&self, scalar: ScalarId) -> bool {
        self.scalars[scalar].place != Place::Device
    }

    pub fn with_origin(&self, origin: Origin) -> Option<BufferId> {
        self.buffers.iter().position(|buffer| buffer.origin == origin)
    }

    /// For each buffer, the lowest-numbered one that it can share memory with through swaps,
    /// shadows, homes and parts.
    pub fn families(&self) -> Vec<BufferId> {
        let swaps = self.steps.iter().filter(|step| step.action == Action::Swap);
        let swapped = swaps.map(|step| (step.accesses[0].buffer, step.accesses[1].buffer));
        let derived =
            self.buffers.iter().enumerate().filter_map(|(id, buffer)| match buffer.origin {
                Origin::Shadow(of) | Origin::Home(of) | Origin::Part(Part { whole: of, .. }) => {
                    Some((id, of))
                }
                Origin::Argument | Origin::Temporary | Origin::Spare(_) => None,
            });
        let mut families: Vec<_> = (0..self.buffers.len()).collect();
        for (first, second) in swapped.chain(derived) {
            let (kept, merged) =
                (families[first].min(families[second]), families[first].max(families[second]));
            families
                .iter_mut()
                .filter(|family| **family == merged)
                .for_each(|family| *family = kept);
        }
        families
    }

    /// Whether each buffer's memory can change hands while the group runs.
    pub fn movable(&self) -> Vec<bool> {
        let families = self.families();
        let is_part = |buffer: BufferId| self.part(buffer).is_some();
        let mut members = vec![0; families.len()];
        (0..families.len()).filter(|id| !is_part(*id)).for_each(|id| members[families[id]] += 1);
        let has_memory =
            |id: BufferId| !is_part(id) && !matches!(self.buffers[id].origin, Origin::Home(_));
        (0..families.len()).map(|id| members[families[id]] > 1 && has_memory(id)).collect()
    }

    /// The number of the pair that `buffer` is in.
    pub fn pair_of(&self, buffer: BufferId) -> Option<usize> {
        self.pairs.iter().position(|pair| pair.contains(&buffer))
    }

    /// The argument that `step` moves back to its own memory, if that is what it does.
    pub fn restored_by(&self, step: &Step) -> Option<BufferId> {
        step.accesses.iter().find_map(|access| match self.buffers[access.buffer].origin {
            Origin::Home(argument) => Some(argument),
            _ => None,
        })
    }

    /// Whether the runtime does all that `step` would, unless the group is one kernel.
    pub fn is_left_to_runtime(&self, step: &Step) -> bool {
        match step.action {
            Action::Swap | Action::Moved => self.pair_of(step.accesses[0].buffer).is_some(),
            action => action == Action::Start,
        }
    }

    pub fn is_decided_at_submit(&self, step: &Step) -> bool {
        step.guards.iter().all(|guard| self.known_at_submit(guard.flag))
    }

    /// Whether anything writes the buffer or a part of it.
    pub fn is_written(&self, buffer: BufferId) -> bool {
        let mut accesses = self.steps.iter().flat_map(|step| &step.accesses);
        accesses.any(|access| access.mode.writes() && self.overlap(access.buffer, buffer))
    }

    /// The range with which the group overwrites `buffer` before anything can look at it.
    pub fn overwritten_over(&self, buffer: BufferId) -> Option<ScalarId> {
        let steps = self.body.iter().flat_map(Item::steps).map(|step| &self.steps[step]);
        let mut uses = steps.filter_map(|step| {
            Some((step, step.accesses.iter().find(|access| self.overlap(access.buffer, buffer))?))
        });
        let (step, access) = uses.next()?;
        let is_sure = step.guards.is_empty() && step.counters.is_empty();
        let overwrites = access.buffer == buffer && !access.mode.reads();
        step.range().filter(|_| is_sure && overwrites && self.has_fixed_items(step))
    }
}
