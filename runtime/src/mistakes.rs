//! What makes rustc report the mistakes that only it can see. Its messages name these items.

use core::cell::Cell;
use core::marker::PhantomData;

/// Can borrow only variables that were declared before it, since it has a destructor.
pub struct SameBinding<'a>(PhantomData<Cell<&'a ()>>);

impl<'a> SameBinding<'a> {
    /// One that has borrowed nothing.
    pub const NEW: Self = Self(PhantomData);

    /// Borrows `variable` until `self` is dropped.
    #[inline(always)]
    pub fn borrow<T>(&self, _variable: &'a T) {}
}

impl Drop for SameBinding<'_> {
    #[inline(always)]
    fn drop(&mut self) {}
}

/// Nothing implements it.
#[diagnostic::on_unimplemented(
    message = "a step cannot be inside another step, or in a loop over a list",
    label = "this is a step",
    note = "give it a statement of its own, between the other steps; a loop over a list holds only `run(..)`"
)]
pub trait BetweenSteps<R> {}

macro_rules! misplaced_steps {
    ($($name:ident($($argument:ident),*);)*) => {$(
        /// What a step's name means inside a step, unless the user has a function of that name.
        pub fn $name<$($argument,)* R>($(_: $argument),*) -> R where (): BetweenSteps<R> {
            unreachable!()
        }
    )*};
}
misplaced_steps! { misplaced_step_1(A); misplaced_step_2(A, B); misplaced_step_3(A, B, C); }
