//! Closes the traits that unsafe code relies on to other crates.

#[diagnostic::on_unimplemented(
    message = "only Warpweft can implement this trait, and it does not for `{Self}`",
    label = "not one of the provided types",
    note = "the safety of a kernel depends on each implementation: use one of the provided types"
)]
pub trait Sealed {}

/// Apart from [`Sealed`], since an error lists a trait's types as the ones to choose from.
#[diagnostic::on_unimplemented(
    message = "only the primitive types are numbers, and `{Self}` is not one",
    note = "implement `warpweft::Reduce` alone, and use `reduce`"
)]
pub trait SealedNumber: Sized {
    /// The same number, or if it is a NaN always the same NaN. Which of two a GPU's lane keeps depends on the lane.
    #[inline(always)]
    fn canonical(self) -> Self {
        self
    }
}
