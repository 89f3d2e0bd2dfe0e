//! One step of a program: what it runs, under which conditions, and what it touches.

use super::{BufferId, CodeId, ScalarId, SpaceId};

/// A step runs only if `flag == wanted` for each of its guards.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Guard {
    pub flag: ScalarId,
    pub wanted: bool,
}

/// What must hold at submit for a step to matter. The passes need not know, since the step cannot
/// be reached otherwise.
#[derive(Clone, Copy, PartialEq)]
pub enum Presumption {
    /// This count of a loop around it is not zero.
    HasTrips(ScalarId),
    /// This scalar of a section around it is zero. Otherwise it numbers the section's error.
    HasNotFailed(ScalarId),
}

impl Presumption {
    pub fn section(self) -> Option<ScalarId> {
        if let Self::HasNotFailed(failure) = self { Some(failure) } else { None }
    }

    /// The same, where any number but zero is true.
    pub fn guard(self) -> Guard {
        match self {
            Self::HasTrips(flag) => Guard { flag, wanted: true },
            Self::HasNotFailed(flag) => Guard { flag, wanted: false },
        }
    }
}

/// What the text of a step shows of something that it may do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likelihood {
    Never,
    Possibly,
    Visibly,
}

#[derive(Clone)]
pub struct Step {
    pub label: String,
    pub line: usize,
    pub shape: Shape,
    /// The range of a parallel step, as the user wrote it.
    pub written_range: Option<String>,
    /// The indices of a parallel step, unless they are simply the numbers below its range.
    pub space: Option<SpaceId>,
    pub action: Action,
    pub guards: Vec<Guard>,
    /// The innermost comes first.
    pub presumes: Vec<Presumption>,
    /// Whether it panics on some data, and whether it never ends on some.
    pub rejects: Likelihood,
    pub spins: Likelihood,
    /// Whether its text prints, or has `unsafe` code.
    pub has_effects: bool,
    /// Whether a foreign step's closure runs once, at submit.
    pub is_captured: bool,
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
    /// Whatever its closure puts on a stream.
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
    /// Reads a flag and a section's failure. Raises that if the flag has this value, and yields the flag.
    Enter(bool),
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
            written_range: None,
            space: None,
            action,
            guards: Vec::new(),
            presumes: Vec::new(),
            rejects: Likelihood::Never,
            spins: Likelihood::Never,
            has_effects: false,
            is_captured: false,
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

    /// Whether a panic is all that can come of it.
    pub fn only_checks(&self) -> bool {
        matches!(self.shape, Shape::Parallel(_) | Shape::Task)
            && self.writes.is_none()
            && self.accesses.iter().all(|access| !access.mode.writes())
    }

    /// Whether nothing comes of a parallel step if its own elements are not stored.
    pub fn can_run_dry(&self) -> bool {
        !self.has_effects && self.accesses.iter().all(|access| access.mode != Mode::Scatter)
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
        self.why_alone().is_some()
    }

    pub fn why_alone(&self) -> Option<&'static str> {
        Some(match (self.shape, self.action) {
            (Shape::Host, _) => "a host task runs on the host",
            (Shape::Concurrent(_), _) => "roles need a launch of their own",
            (Shape::Call, _) => "a called group has stages of its own",
            (Shape::Foreign, _) => "a foreign step launches its own kernels",
            (_, Action::Team { .. }) => "teams need blocks of their own",
            (_, Action::Scan(..)) => "a scan needs blocks of its own",
            _ => return None,
        })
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
