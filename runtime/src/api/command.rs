//! Work that is ready to submit: a group with its arguments bound, or a memory operation.

#![expect(unsafe_code, reason = "generated code vouches that arguments match their group")]

use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;
use warpweft_device::Point;

use super::buffer::{Buffer, axes};
use super::event::Event;
use crate::error::Mismatch;
use crate::group::Results;
use crate::plan::Plan;
use crate::submit::task::Task;
use crate::submit::{Bindings, MemoryOperation};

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
        let unequal_shapes = (from.shape() != to.shape())
            .then(|| Mismatch::CopyShapes { from: axes(from.shape()), to: axes(to.shape()) });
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

impl<'a> Bindings<'a> {
    /// # Safety
    /// The arguments are those that the group declares, each buffer that it writes is borrowed
    /// mutably for `'a`, and `decode` reads the group's return values.
    #[inline]
    pub unsafe fn into_command<R>(mut self, decode: fn(&Results) -> R) -> Command<'a, R> {
        self.buffers.extend(self.listed.drain(..));
        Command { operation: Operation::Group(self), decode, plan: None, after: SmallVec::new() }
    }
}
