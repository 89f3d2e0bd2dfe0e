//! What `command_group!` makes of a group for both targets, before its generics are given.

use core::marker::PhantomData;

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
    /// A hash of the sizes of its elements, arguments, teams and views, on which both targets must agree.
    const LAYOUT: u32;

    /// Where the arms of each group that it calls start, after its own, and where the last one's end.
    const ARMS: &[usize];

    /// Runs a stage, the prelude or a resident kernel.
    fn body<V: Venue>(arm: usize, context: &Context);

    /// The largest block of a stage's kernel.
    #[cfg(target_arch = "nvptx64")]
    const THREADS: &[u32];

    /// What recursion may take of a thread's stack.
    #[cfg(target_arch = "nvptx64")]
    const STACK_BYTES: u32;

    /// Makes the compiler keep the group's kernels, and those of the groups that it calls.
    #[cfg(target_arch = "nvptx64")]
    fn entries<V: Venue, const WORDS: usize>();

    /// Makes the compiler keep the kernel for bundles, if the group may have any.
    #[cfg(target_arch = "nvptx64")]
    fn bundle_entry<V: Venue, const WORDS: usize>();

    /// Runs a stage of a bundle: the group's own, or that of a group that it calls.
    #[cfg(target_arch = "nvptx64")]
    fn bundled<V: Venue>(arm: usize, stage: &crate::gpu::Bundled);

    /// Whether it calls itself.
    const IS_RECURSIVE: bool;
    /// Whether it calls any group.
    const CALLS: bool;
}

/// Where one copy of a group's code runs. Each kernel has a copy of its own, so that it is inlined.
pub trait Venue {
    /// Names the PTX of the group that is submitted.
    const ID: u32;
    /// Where the group's arms start among those of that PTX.
    const FIRST_ARM: usize;
    /// Whether another group, or another call of this one, may share the launch.
    const IS_CALLED: bool;
    /// Whether the code is in the kernel that runs a bundle of stages.
    const IS_BUNDLED: bool;
}

/// The venue of the group `G` when it is submitted.
pub struct Submitted<G, const ID: u32, const IS_BUNDLED: bool>(PhantomData<G>);

impl<G: Template, const ID: u32, const IS_BUNDLED: bool> Venue for Submitted<G, ID, IS_BUNDLED> {
    const ID: u32 = ID;
    const FIRST_ARM: usize = 0;
    const IS_CALLED: bool = G::IS_RECURSIVE;
    const IS_BUNDLED: bool = IS_BUNDLED;
}

/// The venue of the `CALLEE`th group that `G` calls at the venue `V`.
pub struct Called<V, G, const CALLEE: usize>(PhantomData<(V, G)>);

impl<V: Venue, G: Template, const CALLEE: usize> Venue for Called<V, G, CALLEE> {
    const ID: u32 = V::ID;
    const FIRST_ARM: usize = V::FIRST_ARM + G::ARMS[CALLEE];
    const IS_CALLED: bool = true;
    const IS_BUNDLED: bool = V::IS_BUNDLED;
}

/// The CPU's.
impl Venue for () {
    const ID: u32 = 0;
    const FIRST_ARM: usize = 0;
    const IS_CALLED: bool = true;
    const IS_BUNDLED: bool = false;
}

/// Whether a thread may take several neighbouring items at once: `Wide`, `Narrow`, or
/// `(Argument, Width)`, which is narrow if the argument holds buffers to gather from.
pub trait Width {
    /// The answer.
    const IS_WIDE: bool;
    /// As in [`Venue`]. A called group's buffers may start anywhere.
    const IS_CALLED: bool = false;
    /// As in [`Venue`].
    const IS_BUNDLED: bool = false;
}

/// The width `W` at the venue `V`.
pub struct At<V, W>(PhantomData<(V, W)>);

impl<V: Venue, W: Width> Width for At<V, W> {
    const IS_WIDE: bool = W::IS_WIDE;
    const IS_CALLED: bool = V::IS_CALLED;
    const IS_BUNDLED: bool = V::IS_BUNDLED;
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
