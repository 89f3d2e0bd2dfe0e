//! Work that is ready to submit: a group with its arguments bound, or a memory operation.

#![expect(unsafe_code, reason = "generated code vouches that arguments match their group")]

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;
use warpweft_device::abi::Slot;
use warpweft_device::{Arg, Arguments, Scalar};

use crate::call::{Brand, Callee};
use crate::group::Group;
use crate::handle::{Handle, Turn};
use crate::memory::{MemoryOperation, Storage};
use crate::task::{Results, Task};
use crate::{Buffer, Event, Plan, Point};

/// A call of a group, or a memory operation, that has not run yet. Pass it to [`Queue::submit`](crate::Queue::submit).
///
/// It borrows its buffers only until then: the submission keeps their memory alive by itself.
#[must_use = "a command does nothing until it is submitted to a queue"]
pub struct Command<'a, R = ()> {
    pub(crate) operation: Operation<'a>,
    pub(crate) decode: fn(&Results) -> R,
    pub(crate) plan: Option<Plan>,
    pub(crate) after: SmallVec<Arc<Task>, 2>,
}

#[expect(clippy::large_enum_variant, reason = "a box would make each submission allocate")]
pub enum Operation<'a> {
    Group(Bindings<'a>),
    Memory(MemoryOperation<'a>),
}

impl<'a> Command<'a> {
    fn memory(operation: MemoryOperation<'a>) -> Self {
        Self {
            operation: Operation::Memory(operation),
            decode: |_| (),
            plan: None,
            after: SmallVec::new(),
        }
    }

    /// Copies `from` to `to`, which must have the same shape, straight from wherever `from` is. The
    /// result is on the queue's device or, if `to` is [pinned](crate::Memory::Pinned), on the host.
    pub fn copy<T: Pod + Send + Sync, Shape: Point>(
        from: &'a Buffer<T, Shape>,
        to: &'a mut Buffer<T, Shape>,
    ) -> Self {
        let shapes = [from.shape(), to.shape()];
        let unequal_shapes =
            (shapes[0] != shapes[1]).then(|| shapes.map(|shape| format!("{shape:?}")));
        Self::memory(MemoryOperation::Copy { from: &from.storage, to: &to.storage, unequal_shapes })
    }

    /// Sets every element to `value`, on the queue's device.
    pub fn fill<T: Pod + Send + Sync, Shape>(buffer: &'a mut Buffer<T, Shape>, value: T) -> Self {
        Self::memory(MemoryOperation::Fill {
            to: &buffer.storage,
            element: bytemuck::bytes_of(&value).into(),
        })
    }

    /// Brings the buffer to the queue's device ahead of its use there.
    pub fn prefetch<T: Pod + Send + Sync, Shape>(buffer: &'a Buffer<T, Shape>) -> Self {
        Self::memory(MemoryOperation::Prefetch(&buffer.storage))
    }

    /// Brings the buffer to the host, so that a later [`Buffer::read`] need not.
    pub fn update_host<T: Pod + Send + Sync, Shape>(buffer: &'a Buffer<T, Shape>) -> Self {
        Self::memory(MemoryOperation::UpdateHost(&buffer.storage))
    }
}

impl<R> Command<'_, R> {
    /// Forces a plan, to compare or to debug. The submission is refused if the plan is not possible.
    pub fn plan(mut self, plan: impl Into<Option<Plan>>) -> Self {
        self.plan = plan.into();
        self
    }

    /// Makes the command wait for `event` as well as for its buffers. It runs even if that fails.
    pub fn depends_on<T>(self, event: &Event<T>) -> Self {
        self.depends_on_all([event])
    }

    /// [`depends_on`](Self::depends_on) for each of `events`.
    pub fn depends_on_all<'e, T: 'e>(
        mut self,
        events: impl IntoIterator<Item = &'e Event<T>>,
    ) -> Self {
        self.after.extend(events.into_iter().map(|event| event.task.clone()));
        self
    }
}

/// The arguments of a group, in the order of its tables.
pub struct Bindings<'a> {
    pub(crate) group: &'static Group,
    pub(crate) buffers: SmallVec<&'a Arc<Storage>, 16>,
    /// Those of the elements of lists.
    listed: Vec<&'a Arc<Storage>>,
    pub(crate) handles: Vec<&'a Turn>,
    pub(crate) values: Values,
    pub(crate) brand: Brand,
}

/// The slots of a group's value arguments.
#[derive(Default)]
pub struct Values {
    pub slots: SmallVec<Slot, 12>,
    /// The slot of each list, and the elements that it points at.
    pub lists: Vec<(usize, Box<dyn Any + Send + Sync>)>,
}

impl Values {
    #[inline]
    pub fn push<T: Scalar>(&mut self, value: T) {
        let first = self.slots.len();
        self.slots.resize(first + T::SLOTS, Slot::default());
        bytemuck::cast_slice_mut(&mut self.slots[first..])[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&value));
    }

    pub fn push_list<T: Send + Sync + 'static>(&mut self, elements: Vec<T>) {
        self.push([elements.as_ptr().expose_provenance(), elements.len()]);
        self.lists.push((self.slots.len() - 1, Box::new(elements)));
    }
}

impl<'a> Bindings<'a> {
    /// No arguments yet.
    #[inline]
    pub fn new(group: &'static Group) -> Self {
        Self {
            group,
            buffers: SmallVec::new(),
            listed: Vec::new(),
            handles: Vec::new(),
            values: Values::default(),
            brand: Brand::new(group),
        }
    }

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

    /// # Safety
    /// The arguments are those that the group declares, each buffer that it writes is borrowed
    /// mutably for `'a`, and `decode` reads the group's return values.
    #[inline]
    pub unsafe fn into_command<R>(mut self, decode: fn(&Results) -> R) -> Command<'a, R> {
        self.buffers.extend(self.listed.drain(..));
        Command { operation: Operation::Group(self), decode, plan: None, after: SmallVec::new() }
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
