//! What `command_group!` makes of a group for both targets, before its generics are given.

use crate::{Arg, Context};

/// A group's code.
///
/// # Safety
/// `body` reads parameters with that many buffers and slots.
pub unsafe trait Template {
    /// How many buffers a launch has.
    const BUFFERS: usize;
    /// How many slots a launch has.
    const SLOTS: usize;

    /// Runs a stage, the prelude or a resident kernel.
    fn body(arm: usize, context: &Context);

    /// The largest block of a stage's kernel.
    #[cfg(target_arch = "nvptx64")]
    const THREADS: &[u32];

    /// Makes the compiler keep the kernels of the instantiation `ID`.
    #[cfg(target_arch = "nvptx64")]
    fn entries<P: crate::gpu::Parameters, const ID: u32>();
}

/// Whether a thread may take several neighbouring items at once: `Wide`, `Narrow`, or
/// `(Argument, Width)`, which is narrow if the argument holds buffers to gather from.
pub trait Width {
    /// The answer.
    const IS_WIDE: bool;
}

/// The items of an elementwise stage.
pub struct Wide;
/// Any others.
pub struct Narrow;

impl Width for Wide {
    const IS_WIDE: bool = true;
}

impl Width for Narrow {
    const IS_WIDE: bool = false;
}

impl<A: Arg, Rest: Width> Width for (A, Rest) {
    const IS_WIDE: bool = A::BUFFERS == 0 && Rest::IS_WIDE;
}

/// An arm of a group's body, as a closure that LLVM inlines only once the body is in each entry.
/// Inlined before, every arm would be copied for every entry.
#[doc(hidden)]
#[macro_export]
macro_rules! arm {
    ($($code:tt)*) => { $crate::code(#[inline] move || { $($code)* })() };
}
