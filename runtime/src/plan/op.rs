//! What a graph is made of, once calls are spliced in and short loops are unrolled.

use warpweft_device::abi::{Bundle, BundledStage};

use super::frame::Spot;
use super::grids::Shape;
use super::model::Compiled;
use crate::group::HostTask;

pub struct Op {
    pub work: Work,
    /// Earlier ops of the same list.
    pub after: Vec<usize>,
    /// Which of the 128 ops before it come first, directly or not. The nearest is the lowest bit.
    ancestors: u128,
}

pub enum Work {
    Kernel(Kernel),
    /// Small stages, one after another in one block.
    Bundle {
        kernel: Compiled,
        stages: Vec<Kernel>,
    },
    Foreign {
        binding: usize,
        stage: usize,
    },
    Uncaptured {
        binding: usize,
        stage: usize,
    },
    /// Zeroes so many bytes of the frame.
    Clear(Spot, usize),
    Host(HostStage),
    Loop {
        slot: usize,
        /// Zero if the slot is a flag. Otherwise it counts the trips left, and the body makes this many.
        trips: usize,
        body: Vec<Op>,
    },
}

#[derive(Clone, Copy)]
pub struct HostStage {
    pub binding: usize,
    pub stage: usize,
    pub task: &'static HostTask,
}

#[derive(Clone, Copy)]
pub struct Kernel {
    pub compiled: Compiled,
    pub shape: Shape,
    pub binding: usize,
    /// A resident kernel has all of its group's.
    pub stage: Option<usize>,
    pub partials: Spot,
    /// Whether it is one of the first stages, which look at the inputs' poison.
    pub watches: bool,
    pub is_cooperative: bool,
    /// Whether it waits for its predecessor itself, and so may start early.
    pub follows: bool,
    /// Whether its successor may start early. That one holds multiprocessors while it waits, so
    /// never behind work of unknown length.
    pub allows_early: bool,
    /// Whether it should cross its range the other way than its predecessor.
    pub alternates: bool,
    /// Its items, if it may be in a bundle.
    pub small: Option<usize>,
    /// As in its header.
    pub dry_run: usize,
    /// Its ledger, and how many entries that has.
    pub ledger: Option<(Spot, usize)>,
}

impl Op {
    /// Calls `visit` with its work, and with that of each op inside it.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Work)) {
        visit(&self.work);
        if let Work::Loop { body, .. } = &self.work {
            body.iter().for_each(|op| op.visit(visit));
        }
    }

    pub fn has(&self, wanted: impl Fn(&Work) -> bool) -> bool {
        let mut found = false;
        self.visit(&mut |work| found |= wanted(work));
        found
    }

    pub fn size(&self) -> usize {
        if let Work::Loop { body, .. } = &self.work { body.iter().map(Self::size).sum() } else { 1 }
    }
}

/// The words before the arguments in the parameter of a bundle of so many stages.
pub fn bundle_head(stages: usize) -> usize {
    (size_of::<Bundle>() + stages * size_of::<BundledStage>()) / 8
}

/// A list of ops, each after those that it depends on.
pub struct Ops {
    pub list: Vec<Op>,
    /// The kernel for bundles, if there is one.
    bundle: Option<Compiled>,
}

impl Ops {
    pub fn new(bundle: Option<Compiled>) -> Self {
        Self { list: Vec::new(), bundle }
    }

    /// An empty list, for the body of a loop.
    pub fn fresh(&self) -> Self {
        Self::new(self.bundle)
    }

    /// Adds `work`, and returns the op that it is or has joined.
    pub fn push(&mut self, work: Work, after: &[usize]) -> usize {
        let (work, mut after) = (self.joined(work), after.to_vec());
        if matches!(work, Work::Bundle { .. }) {
            after.extend(self.list.pop().into_iter().flat_map(|earlier| earlier.after));
        }
        let (index, mut ancestors) = (self.list.len(), 0u128);
        after.sort_unstable_by(|first, second| second.cmp(first));
        after.dedup();
        // A stage that is left out passes its edges on, and only a lone edge can be programmatic.
        after.retain(|earlier| {
            let Some(distance) = index.checked_sub(earlier + 1).map(|distance| distance as u32)
            else {
                return false;
            };
            let is_implied = ancestors.unbounded_shr(distance) & 1 != 0;
            ancestors |= (self.list[*earlier].ancestors << 1 | 1).unbounded_shl(distance);
            !is_implied
        });
        self.list.push(Op { work, after, ancestors });
        index
    }

    /// A bundle of the last op and `work`, if they can be one.
    fn joined(&self, work: Work) -> Work {
        let earlier = match self.list.last().map(|last| &last.work) {
            Some(Work::Kernel(last @ Kernel { small: Some(_), .. })) => std::slice::from_ref(last),
            Some(Work::Bundle { stages, .. }) => stages,
            _ => return work,
        };
        let Work::Kernel(next @ Kernel { small: Some(_), .. }) = work else { return work };
        let stages = [earlier, &[next]].concat();
        let mut bindings: Vec<_> =
            stages.iter().map(|stage| (stage.binding, stage.compiled.facts.words)).collect();
        bindings.sort_unstable();
        bindings.dedup();
        let words =
            bundle_head(stages.len()) + bindings.iter().map(|(_, words)| words).sum::<usize>();
        self.bundle
            .filter(|it| words <= it.words())
            .map_or(work, |kernel| Work::Bundle { kernel, stages })
    }
}
