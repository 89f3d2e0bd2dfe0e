//! A group before scheduling.

pub type BufferId = usize;
pub type ScalarId = usize;
pub type StepId = usize;
/// A closure that holds the user's code.
pub type CodeId = usize;

#[derive(Clone, Default)]
pub struct Program {
    pub buffers: Vec<Buffer>,
    pub scalars: Vec<Scalar>,
    pub steps: Vec<Step>,
    /// Steps that depend on the arguments alone, run once at submit.
    pub prelude: Vec<Step>,
    /// The roles of each concurrent step, as parallel steps and tasks. The step itself has all
    /// their accesses and reads.
    pub roles: Vec<Vec<Step>>,
    pub body: Vec<Item>,
    pub results: Vec<ScalarId>,
}

#[derive(Clone)]
pub enum Item {
    Step(StepId),
    /// `while flag { body }`. The flag guards every step of the body.
    Loop {
        control: Control,
        body: Vec<Item>,
    },
}

#[derive(Clone, Copy)]
pub struct Control {
    pub flag: ScalarId,
    /// The most trips, where that is known at submit.
    pub trips: Option<ScalarId>,
}

#[derive(Clone)]
pub struct Buffer {
    pub name: String,
    /// Always known at submit.
    pub len: ScalarId,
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
    pub action: Action,
    pub guards: Vec<Guard>,
    /// At most one access for each buffer.
    pub accesses: Vec<Access>,
    pub reads: Vec<ScalarId>,
    pub writes: Option<ScalarId>,
    /// The kernel compares range and lengths, since that cannot be done at submit.
    pub checks_lengths: bool,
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
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Call(CodeId),
    Reduce(CodeId, Reduction),
    /// Plays the roles at this index of the program's list.
    Play(usize),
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
            action,
            guards: Vec::new(),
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

    /// Whether the step needs a launch of its own, which nothing can be fused into.
    pub fn runs_alone(&self) -> bool {
        matches!(self.shape, Shape::Host | Shape::Concurrent(_))
    }

    /// Every scalar that the step looks at, its range and guards included.
    pub fn inputs(&self) -> impl Iterator<Item = ScalarId> {
        let guards = self.guards.iter().map(|guard| guard.flag);
        self.reads.iter().copied().chain(self.range()).chain(guards)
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
                Some(Self::Loop { control: *control, body: Self::without(body, steps) })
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
        self.buffers.push(Buffer { name: name.into(), len, origin });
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
    /// shadows and homes.
    pub fn families(&self) -> Vec<BufferId> {
        let swaps = self.steps.iter().filter(|step| step.action == Action::Swap);
        let swapped = swaps.map(|step| (step.accesses[0].buffer, step.accesses[1].buffer));
        let derived =
            self.buffers.iter().enumerate().filter_map(|(id, buffer)| match buffer.origin {
                Origin::Shadow(of) | Origin::Home(of) => Some((id, of)),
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
        let mut members = vec![0; families.len()];
        families.iter().for_each(|family| members[*family] += 1);
        let buffers = self.buffers.iter().zip(families);
        buffers
            .map(|(buffer, family)| {
                members[family] > 1 && !matches!(buffer.origin, Origin::Home(_))
            })
            .collect()
    }

    pub fn is_written(&self, buffer: BufferId) -> bool {
        let mut accesses = self.steps.iter().flat_map(|step| &step.accesses);
        accesses.any(|access| access.buffer == buffer && access.mode.writes())
    }

    /// The range with which the group overwrites `buffer` before anything can look at it.
    pub fn overwritten_over(&self, buffer: BufferId) -> Option<ScalarId> {
        let steps = self.body.iter().flat_map(Item::steps).map(|step| &self.steps[step]);
        let mut uses = steps.filter_map(|step| {
            Some((step, step.accesses.iter().find(|access| access.buffer == buffer)?))
        });
        let (step, access) = uses.next()?;
        step.range().filter(|range| {
            !access.mode.reads() && step.guards.is_empty() && self.known_at_submit(*range)
        })
    }
}
