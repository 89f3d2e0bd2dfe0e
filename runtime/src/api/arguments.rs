//! How generated code adds each kind of argument to a submission, or to a call.

#![expect(unsafe_code, reason = "generated code vouches that arguments match their group")]

use std::sync::Arc;

use bytemuck::Pod;
use warpweft_device::{Arg, Arguments, Scalar};

use super::buffer::Buffer;
use super::handle::Handle;
use crate::launch::call::Callee;
use crate::submit::Bindings;

impl<'a> Bindings<'a> {
    /// Adds a handle.
    pub fn handle<T: Send + Sync + 'static>(&mut self, handle: &'a mut Handle<T>) {
        self.values.push(Arc::as_ptr(&handle.value).expose_provenance());
        self.handles.push(&handle.turn);
    }

    /// Adds a list.
    pub fn list<A: HostArg>(&mut self, elements: &'a [A::Owned]) {
        let shape = |element| {
            let mut own = Self::new(self.group);
            A::bind(A::lend(element), &mut own);
            let numbered = own.buffers.iter().zip(self.group.buffers + self.listed.len()..);
            let buffers: Vec<_> = numbered
                .map(|(storage, number)| self.brand.unplaced(number, storage.len))
                .collect();
            self.listed.extend(own.buffers);
            // SAFETY: these are the parameters of an `A`.
            unsafe { A::shape(&mut Arguments::new(buffers.as_ptr(), own.values.slots.as_ptr())) }
        };
        let shapes = elements.iter().map(shape).collect();
        self.values.push_list::<A::Shape>(shapes);
    }

    /// Adds a buffer.
    #[inline]
    pub fn buffer<T: Pod + Send + Sync, Shape>(&mut self, buffer: &'a Buffer<T, Shape>) {
        self.buffers.push(&buffer.storage);
    }
}

impl Callee {
    /// Adds the argument at `position`. With a `bit`, the device may compute it.
    pub fn value<A: HostArg>(
        &mut self,
        value: A::Shape,
        position: usize,
        name: &'static str,
        bit: Option<usize>,
    ) {
        if !(A::SLOTS == 1 && self.link(position, name, bit)) {
            A::pass(value, self);
        }
    }

    /// Adds a list.
    pub fn list<A: HostArg>(&mut self, elements: &[A::Shape]) {
        self.values.push_list(elements.to_vec());
    }
}

/// The host's side of an [`Arg`].
///
/// # Safety
/// `bind` and `pass` each add exactly what [`Arg::view`] consumes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a device",
    label = "not plain data",
    note = "an argument is a slice of `Pod` elements, a number, a `bool`, a type that derives \
            `bytemuck::Pod`, or a struct that derives `Args`"
)]
pub unsafe trait HostArg: Arg {
    /// What the caller of a group passes.
    type Host<'a>: Copy;
    /// What owns that.
    type Owned;

    /// Borrows from the owner.
    fn lend(owned: &Self::Owned) -> Self::Host<'_>;

    /// Adds the argument to a call.
    fn bind<'a>(host: Self::Host<'a>, to: &mut Bindings<'a>);

    /// Adds the argument to a call that a group makes.
    fn pass(shape: Self::Shape, to: &mut Callee);
}

// SAFETY: adds the value's bytes, in `SLOTS` slots.
#[diagnostic::do_not_recommend]
unsafe impl<T: Scalar> HostArg for T {
    type Host<'a> = T;
    type Owned = T;

    #[inline]
    fn lend(owned: &T) -> T {
        *owned
    }

    #[inline]
    fn bind<'a>(host: T, to: &mut Bindings<'a>) {
        to.values.push(host);
    }

    fn pass(shape: T, to: &mut Callee) {
        to.values.push(shape);
    }
}
