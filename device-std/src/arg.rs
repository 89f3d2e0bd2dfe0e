//! How a group's arguments are read from a launch's parameters.

use core::marker::PhantomData;

use crate::abi::{RawBuffer, Slot};
use crate::{Context, Scalar};

/// A value that can be passed to a group or a kernel: a scalar, or a struct that derives `Args`.
///
/// # Safety
/// `view` and `shape` consume exactly `BUFFERS` buffers and `SLOTS` slots.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a device",
    label = "not plain data",
    note = "an argument is a slice of `Pod` elements, a number, a `bool`, a type that derives \
            `bytemuck::Pod`, or a struct that derives `Args`"
)]
pub unsafe trait Arg {
    /// How many buffers the argument holds.
    const BUFFERS: usize;
    /// How many slots its scalars fill.
    const SLOTS: usize;
    /// Stands for the sizes of its elements and scalars.
    const LAYOUT: usize;
    /// What a step sees.
    type View<'a>: Copy;
    /// What code outside a step sees: lengths and scalars, but no elements.
    type Shape: Copy + Send + Sync + 'static;

    /// Reads the argument for a step.
    ///
    /// # Safety
    /// `from` points at an argument of this type, whose buffers nothing writes during `'a`.
    unsafe fn view<'a>(from: &mut Arguments) -> Self::View<'a>;

    /// Reads the argument for code outside a step.
    ///
    /// # Safety
    /// `from` points at an argument of this type.
    unsafe fn shape(from: &mut Arguments) -> Self::Shape;
}

// SAFETY: both methods consume the slots that the value covers, and no buffer.
#[diagnostic::do_not_recommend]
unsafe impl<T: Scalar> Arg for T {
    const BUFFERS: usize = 0;
    const SLOTS: usize = size_of::<T>().div_ceil(size_of::<Slot>());
    const LAYOUT: usize = size_of::<T>();
    type View<'a> = T;
    type Shape = T;

    #[inline(always)]
    unsafe fn view<'a>(from: &mut Arguments) -> Self::View<'a> {
        // SAFETY: the caller's promise covers this.
        unsafe { Self::shape(from) }
    }

    #[inline(always)]
    unsafe fn shape(from: &mut Arguments) -> T {
        // SAFETY: the caller vouches that a `T` is here.
        unsafe {
            let value = from.slots.cast::<T>().read_unaligned();
            from.slots = from.slots.add(Self::SLOTS);
            value
        }
    }
}

/// The buffer of an `Args` struct whose name has this hash.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no such buffer",
    note = "a struct that is passed as `&mut` derives `Args`, and a group uses only its slices"
)]
pub trait Field<const NAME: u64> {
    /// The type of its elements.
    type Element;
}

/// A position in a launch's parameters.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub(crate) buffers: *const RawBuffer,
    pub(crate) slots: *const Slot,
}

impl Arguments {
    /// The start of these parameters.
    #[inline(always)]
    pub fn new(buffers: *const RawBuffer, slots: *const Slot) -> Self {
        Self { buffers, slots }
    }

    /// The position that many buffers and slots further on.
    ///
    /// # Safety
    /// The parameters are that long.
    #[inline(always)]
    pub unsafe fn skip(self, buffers: usize, slots: usize) -> Self {
        // SAFETY: the caller vouches for both offsets.
        unsafe { Self { buffers: self.buffers.add(buffers), slots: self.slots.add(slots) } }
    }

    /// These words of a launch's parameters, which start with so many buffers.
    ///
    /// # Safety
    /// The parameters are that long.
    #[inline(always)]
    pub unsafe fn at(words: *const u64, buffers: usize) -> Self {
        // SAFETY: the caller vouches for the length.
        Self::new(words.cast(), unsafe { words.cast::<RawBuffer>().add(buffers) }.cast())
    }

    /// Reads the value argument that is here, or the caller's scalar that stands in for it. `number`
    /// counts the group's value arguments.
    ///
    /// # Safety
    /// As for `read`, which is one of `A`'s methods.
    #[inline(always)]
    pub unsafe fn or_linked<A: Arg, R>(
        mut self,
        context: &Context,
        number: u32,
        read: impl FnOnce(&mut Self) -> R,
    ) -> R {
        // SAFETY: the runtime links an argument only to a scalar of its type.
        unsafe {
            if const { A::BUFFERS == 0 && A::SLOTS == 1 }
                && context.links().arguments >> number & 1 != 0
            {
                let value: Slot = context.load_linked(self.slot(0).0[0] as usize);
                return read(&mut Self::new(core::ptr::null(), &value));
            }
            read(&mut self)
        }
    }

    /// The slot that many further on.
    ///
    /// # Safety
    /// The parameters are alive, and that long.
    #[inline(always)]
    pub unsafe fn slot(self, index: usize) -> Slot {
        // SAFETY: the caller vouches for it.
        unsafe { *self.slots.add(index) }
    }

    /// Consumes a buffer.
    ///
    /// # Safety
    /// The parameters are alive, and one is left.
    #[inline(always)]
    pub unsafe fn buffer(&mut self) -> RawBuffer {
        // SAFETY: the caller vouches for it.
        unsafe {
            let buffer = *self.buffers;
            self.buffers = self.buffers.add(1);
            buffer
        }
    }

    /// Consumes a buffer, for its elements.
    ///
    /// # Safety
    /// As for [`buffer`](Self::buffer); it holds `T`s, and nothing writes it during the launch.
    #[inline(always)]
    pub unsafe fn slice<'a, T>(&mut self) -> &'a [T] {
        // SAFETY: the caller vouches for it.
        unsafe {
            let buffer = self.buffer();
            core::slice::from_raw_parts(
                crate::Context::constant(buffer.address, buffer.len),
                buffer.len,
            )
        }
    }

    /// Consumes a buffer, for its length.
    ///
    /// # Safety
    /// As for [`buffer`](Self::buffer).
    #[inline(always)]
    pub unsafe fn extent<T>(&mut self) -> Extent<T> {
        // SAFETY: the caller vouches for it.
        let RawBuffer { address, len, .. } = unsafe { self.buffer() };
        Extent { len, origin: address, element: PhantomData }
    }
}

/// A buffer inside a struct argument, as code outside a step sees it: only its length.
#[derive(Clone, Copy, Debug)]
pub struct Extent<T> {
    len: usize,
    origin: usize,
    element: PhantomData<fn() -> T>,
}

impl<T> Extent<T> {
    /// At submit, which of the submission's buffers this is.
    #[doc(hidden)]
    pub fn origin(self) -> usize {
        self.origin
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}
