//! Which elements an item owns, and which names share memory.

use super::{BufferId, Origin, Program, ScalarId, SpaceId, Step};

/// A set of indices that steps run over.
#[derive(Clone, PartialEq)]
pub struct Space {
    pub kind: SpaceKind,
    /// What the device library's type of that name is made from.
    pub scalars: Vec<ScalarId>,
    pub rank: usize,
    /// The number of items, or for a colour the most that there may be.
    pub items: ScalarId,
    /// A shape that every index is inside.
    pub end: ScalarId,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum SpaceKind {
    Whole,
    Region,
    Shell,
    Checker,
    Listed,
}

/// Some of another buffer's elements. The two parts of one split share none.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub whole: BufferId,
    pub split: usize,
    pub cut: Cut,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    /// A slice from this offset on, or from the start.
    Slice(Option<ScalarId>),
    /// These keep the indices of the whole.
    Inside(SpaceId),
    Outside(SpaceId),
}

/// Two own accesses to one memory with the same owners give each element to the same item.
#[derive(Clone, Copy, PartialEq, Default)]
pub struct Owners {
    space: Option<SpaceId>,
    slice: Option<BufferId>,
}

impl Program {
    pub fn part(&self, buffer: BufferId) -> Option<Part> {
        if let Origin::Part(part) = self.buffers[buffer].origin { Some(part) } else { None }
    }

    /// The buffer, what it is a part of, and so on.
    pub fn lineage(&self, buffer: BufferId) -> impl Iterator<Item = BufferId> + Clone {
        std::iter::successors(Some(buffer), |buffer| Some(self.part(*buffer)?.whole))
    }

    pub fn root(&self, buffer: BufferId) -> BufferId {
        self.lineage(buffer).last().unwrap_or(buffer)
    }

    /// Whether the buffer is a part or has any.
    pub fn is_split(&self, buffer: BufferId) -> bool {
        let mut parts = (0..self.buffers.len()).filter_map(|other| self.part(other));
        self.part(buffer).is_some() || parts.any(|part| part.whole == buffer)
    }

    /// Whether the buffer is a part that keeps the indices of its whole.
    pub fn is_subset(&self, buffer: BufferId) -> bool {
        self.part(buffer).is_some_and(|part| !matches!(part.cut, Cut::Slice(_)))
    }

    pub fn is_slice(&self, buffer: BufferId) -> bool {
        self.buffers[buffer].rank == 1 && !self.is_subset(buffer)
    }

    /// Whether two names may have an element in common at one time.
    pub fn overlap(&self, first: BufferId, second: BufferId) -> bool {
        let are_siblings = |a, b| {
            a != b
                && matches!((self.part(a), self.part(b)), (Some(a), Some(b)) if a.split == b.split)
        };
        self.root(first) == self.root(second)
            && !self.lineage(first).any(|a| self.lineage(second).any(|b| are_siblings(a, b)))
    }

    /// The step's space, unless item `k` owns the element at offset `k`.
    pub fn sparse_space(&self, step: &Step) -> Option<SpaceId> {
        step.space.filter(|space| self.spaces[*space].kind != SpaceKind::Whole)
    }

    pub fn have_same_items(&self, first: &Step, second: &Step) -> bool {
        first.shape == second.shape && self.sparse_space(first) == self.sparse_space(second)
    }

    /// Whether the step has the same items every time, and its range is their number.
    pub fn has_fixed_items(&self, step: &Step) -> bool {
        let is_colour = |space: SpaceId| {
            matches!(self.spaces[space].kind, SpaceKind::Checker | SpaceKind::Listed)
        };
        step.range().is_some_and(|range| self.known_at_submit(range))
            && !step.space.is_some_and(is_colour)
    }

    /// `None` if they may change from one run of the step to the next.
    pub fn owners(&self, step: &Step, buffer: BufferId) -> Option<Owners> {
        let space = self.sparse_space(step);
        let mut scalars = space.iter().flat_map(|space| &self.spaces[*space].scalars);
        let slice =
            self.lineage(buffer).find(|id| self.part(*id).is_some() && !self.is_subset(*id));
        (!step.is_team() && scalars.all(|scalar| self.known_at_submit(*scalar)))
            .then_some(Owners { space, slice })
    }
}
