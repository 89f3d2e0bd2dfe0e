//! What a group hands to one that it calls, and gets back. Calls are bound at submit, on the host.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use crate::abi::{RESULTS, Slot};

/// A parameter that takes any number of `T`s, such as the levels of a multigrid hierarchy.
///
/// The host passes a slice of what owns each `T`: `&[LevelBuffers]` for a `List<Level>`. Between
/// steps the list is a slice, whose elements reach steps as the arguments of `run`.
pub struct List<T>(PhantomData<T>);

/// What a group sees of a `Handle<T>`. It lends the `T`, on the host only.
pub struct Held<'a, T>(&'a T);

impl<T> Held<'_, T> {
    /// The handle in this slot.
    ///
    /// # Safety
    /// The slot holds the address of a handle's value, which the submission is ordered by.
    #[inline(always)]
    pub unsafe fn new(Slot([address, ..]): Slot) -> Self {
        // SAFETY: the caller vouches for the address.
        Self(unsafe { &*core::ptr::with_exposed_provenance(address as usize) })
    }
}

impl<T> Clone for Held<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Held<'_, T> {}

impl<T> core::ops::Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

/// A type that a GPU's build may not be able to name, and need not.
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! host_type {
    ($type:ty) => {
        $type
    };
}

#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
macro_rules! host_type {
    ($type:ty) => {
        ()
    };
}

/// One `run` or foreign step of a group's source, while the group is being submitted.
pub struct Call<'a> {
    calls: *mut (),
    site: usize,
    context: PhantomData<&'a ()>,
}

impl Call<'_> {
    /// The call at `site`.
    ///
    /// # Safety
    /// `calls` is where the runtime collects the calls of a group that has such a site, or what it
    /// gives a foreign step.
    #[inline(always)]
    pub unsafe fn new(calls: *mut (), site: usize) -> Self {
        Self { calls, site, context: PhantomData }
    }

    /// What [`new`](Self::new) was given.
    pub fn into_parts(self) -> (*mut (), usize) {
        (self.calls, self.site)
    }
}

/// A buffer of `T`s with the shape `P`, as one group passes it to another.
pub struct GroupBuffer<T, P> {
    parts: (usize, usize, P),
    element: PhantomData<T>,
}

impl<T, P: Copy> GroupBuffer<T, P> {
    /// # Safety
    /// The caller's buffer at `index` has such elements from `start` on, and its schedule allows
    /// the call what the reference to this does.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn new(index: usize, start: usize, shape: P) -> Self {
        Self { parts: (index, start, shape), element: PhantomData }
    }

    /// What [`new`](Self::new) was given.
    #[doc(hidden)]
    pub fn parts(&self) -> (usize, usize, P) {
        self.parts
    }
}

/// The frame slots in which a call leaves its results, which together are an `R`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Returned<R>(pub [u32; RESULTS], pub PhantomData<R>);

// SAFETY: transparent over integers.
unsafe impl<R> Zeroable for Returned<R> {}
// SAFETY: as above.
unsafe impl<R: Copy + 'static> Pod for Returned<R> {}

impl<R> Returned<R> {
    /// Gives the results their types, in code that never runs.
    pub fn values(self) -> R {
        unreachable!()
    }
}
