//! What the macro made of a group. For a group `cg`, `cg::schedule()` returns its [`Schedule`],
//! which prints as text, or as DOT through [`Schedule::dot`].

mod dot;
mod text;

/// What labels an edge of [`Node::checked_by`].
const CHECKED: &str = "a possible panic, if a loop may not end";

/// A group's steps after fusion, and the order between them.
#[derive(Debug)]
pub struct Schedule {
    /// The group's name.
    pub name: &'static str,
    /// Every stage, those inside loops included, in an order in which they can run.
    pub stages: &'static [Stage],
    /// The stages and loops at the top level.
    pub nodes: &'static [Node],
    /// What was renamed or kept out of memory, and why neighbouring steps were not fused.
    pub notes: &'static [&'static str],
    /// The same group with a stage for each step. That one has `None` here.
    pub before_passes: Option<&'static Schedule>,
}

/// Steps that run as one kernel.
#[derive(Debug)]
pub struct Stage {
    /// The range that its parallel steps share, if it has any.
    pub range: Option<&'static str>,
    /// The parallel steps, then those that one thread runs after them.
    pub steps: &'static [Step],
    /// The buffers that its steps read, in alphabetical order.
    pub reads: &'static [&'static str],
    /// The buffers that its steps write, in alphabetical order.
    pub writes: &'static [&'static str],
}

/// A step of the source, or one that a pass added.
#[derive(Debug)]
pub struct Step {
    /// The kernel that it calls, or its kind.
    pub label: &'static str,
    /// Its line in the source.
    pub line: u32,
}

/// A stage or a loop, with what it waits for.
#[derive(Debug)]
pub struct Node {
    /// What runs.
    pub work: Work,
    /// The edges that no other path implies.
    pub after: &'static [Edge],
    /// Further nodes, which might reject data that this one would never end on. It waits for them only
    /// if the submission has a loop without a counter.
    pub checked_by: &'static [usize],
}

/// What a [`Node`] runs.
#[derive(Debug)]
pub enum Work {
    /// The stage at this index of [`Schedule::stages`].
    Stage(usize),
    /// A loop, decided on the device.
    Loop {
        #[doc(hidden)]
        control: Control,
        /// One trip.
        body: &'static [Node],
    },
}

/// A dependency on an earlier node of the same list.
#[derive(Debug)]
pub struct Edge {
    /// That node's index.
    pub from: usize,
    /// The reasons, each with the name of its buffer or scalar.
    pub hazards: &'static [(Hazard, &'static str)],
}

/// Why two steps cannot change places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    /// The later one reads what the earlier one writes.
    ReadAfterWrite,
    /// The later one writes what the earlier one reads.
    WriteAfterRead,
    /// Both write.
    WriteAfterWrite,
}

/// Where a launch holds a length.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum Size {
    /// It is that buffer's.
    Length(usize),
    Slot(usize),
    /// Only the device knows.
    Unknown,
}

/// What decides a loop.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Control {
    /// The frame slot that is not zero while the loop goes on.
    pub flag: usize,
    /// The most trips, where that is known at submit.
    pub trips: Option<Size>,
    /// The loop makes exactly those trips, and whatever runs it counts the slot down.
    pub counted: bool,
}

impl Node {
    pub(crate) fn waits_for(&self, may_spin: bool) -> impl Iterator<Item = usize> + Clone {
        let checks = if may_spin { self.checked_by } else { &[] };
        self.after.iter().map(|edge| edge.from).chain(checks.iter().copied())
    }

    /// The stages inside this node.
    pub(crate) fn stages(&self) -> std::ops::Range<usize> {
        match self.work {
            Work::Stage(stage) => stage..stage + 1,
            Work::Loop { body, .. } => body[0].stages().start..body[body.len() - 1].stages().end,
        }
    }
}
