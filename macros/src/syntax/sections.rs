//! Keeps what is done at submit from failing for code that does not run.
//!
//! Expressions over the arguments, checks of lengths and allocations all happen at submit. In a
//! counted loop they are skipped if it has no trips. Elsewhere only the device knows: a *section* is
//! a stretch of code that it may or may not enter, and that once entered runs to its end. If something
//! in a section fails at submit, the runtime keeps the error, and raises it if the device gets there.

use proc_macro2::Span;
use quote::quote;

use super::lower::Lowering;
use crate::ir::{Action, Guard, Place, Presumption, ScalarId, Shape, Step};

/// How much had been lowered when a stretch of code began.
#[derive(Clone, Copy)]
pub struct Start {
    scalars: usize,
    steps: usize,
    prelude: usize,
    roles: usize,
    same_lengths: usize,
    allocations: usize,
}

/// Where the device decides to enter a section: once `guard` holds, after so many of the list's items.
#[derive(Clone, Copy)]
pub struct Entrance {
    pub guard: Guard,
    pub position: usize,
    pub span: Span,
}

impl Lowering<'_> {
    pub fn start(&self) -> Start {
        Start {
            scalars: self.program.scalars.len(),
            steps: self.program.steps.len(),
            prelude: self.program.prelude.len(),
            roles: self.program.roles.len(),
            same_lengths: self.source.same_lengths.len(),
            allocations: self.source.allocations.len(),
        }
    }

    /// The presumptions of all that has been lowered since `start`, each with whether it can fail at submit.
    fn since(&mut self, start: Start) -> impl Iterator<Item = (&mut Vec<Presumption>, bool)> {
        let Self { program, source, .. } = self;
        let steps = program.steps[start.steps..].iter_mut();
        let steps = steps.chain(program.roles[start.roles..].iter_mut().flatten()).map(|step| {
            let is_checked = !step.fits.is_empty() && !step.checks_lengths;
            (&mut step.presumes, is_checked)
        });
        let prelude = program.prelude[start.prelude..].iter_mut().map(|it| &mut it.presumes);
        let pairs = source.same_lengths[start.same_lengths..].iter_mut().map(|it| &mut it.presumes);
        let memory = source.allocations[start.allocations..].iter_mut().map(|it| &mut it.presumes);
        steps.chain(prelude.chain(pairs).chain(memory).map(|presumes| (presumes, true)))
    }

    fn presume(&mut self, start: Start, presumption: Presumption) {
        self.since(start).for_each(|(presumes, _)| presumes.push(presumption));
        // Later code cannot count on them.
        self.sizes.retain(|_, size| *size < start.scalars);
    }

    /// Ends the body of a counted loop.
    pub fn end_counted(&mut self, start: Start, trips: ScalarId) {
        self.presume(start, Presumption::HasTrips(trips));
    }

    /// Ends a section, and gives it a step at its entrance if anything of its own can fail.
    pub fn end_section(&mut self, start: Start, Entrance { guard, position, span }: Entrance) {
        let is_own = |presumes: &[Presumption]| presumes.iter().all(|it| it.section().is_none());
        if !self.since(start).any(|(presumes, can_fail)| can_fail && is_own(presumes)) {
            return;
        }
        let failure = self.program.add_scalar("a failure at submit", Place::Host);
        self.pin(failure, quote!(usize), span);
        self.presume(start, Presumption::HasNotFailed(failure));
        self.source.sections.push(failure);
        // By writing the flag, it comes before all that the flag guards.
        let enter = Step::new("enter", 0, Shape::Scalar, Action::Enter(guard.wanted));
        let reads = vec![guard.flag, failure];
        self.push_at(Step { reads, writes: Some(guard.flag), ..enter }, span);
        self.items[position..].rotate_right(1);
    }
}
