//! Closes the traits that unsafe code relies on to other crates.

#[diagnostic::on_unimplemented(
    message = "only Warpweft can implement this trait, and it does not for `{Self}`",
    label = "not one of the provided types",
    note = "the safety of a kernel depends on each implementation: use one of the provided types"
)]
pub trait Sealed {}
