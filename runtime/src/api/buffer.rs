//! Arrays that groups read and write.

#![expect(unsafe_code, reason = "lends the host's copy as a slice")]

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use warpweft_device::Point;

use super::device::Device;
use crate::error::{Error, Mismatch, Refusal, Result};
use crate::submit::memory::{Access, HostMemory, Memory, Storage};
use crate::submit::with_room;

/// An array that moves to whichever device uses it.
///
/// Submissions are ordered by the buffers that they use, and keep their memory alive, so dropping
/// a buffer never waits and is always harmless.
///
/// `Shape` is `usize`, or `[usize; 2]` or `[usize; 3]` for a buffer that a group takes as a
/// [`Grid2`](crate::Grid2) or a [`Grid3`](crate::Grid3). The host sees its elements row by row.
pub struct Buffer<T, Shape = usize> {
    pub(crate) storage: Arc<Storage>,
    shape: Shape,
    element: PhantomData<T>,
}

impl<T: Pod + Send + Sync> Buffer<T> {
    /// A buffer whose memory on the host is `owner`'s own, such as a boxed slice, a memory map or
    /// a `&'static mut [T]`. [`into_inner`](Self::into_inner) gives it back.
    pub fn over(owner: impl AsMut<[T]> + Send + 'static) -> Self {
        let (memory, len) = HostMemory::over(owner);
        Self::new(Storage::over::<T>(memory, len).into(), len)
    }
}

impl<T: Pod + Send + Sync, Shape: Point> Buffer<T, Shape> {
    pub(crate) fn new(storage: Arc<Storage>, shape: Shape) -> Self {
        const { crate::group::element::<T>() };
        Self { storage, shape, element: PhantomData }
    }

    /// Zeros. No memory is allocated until they are used, and then only where they are used.
    pub fn zeroed(shape: Shape) -> Self {
        Self::new(Storage::zeroed::<T>(shape.volume()).into(), shape)
    }

    /// Zeros in a given kind of memory, allocated now.
    pub fn allocate(device: &Device, memory: Memory, shape: Shape) -> Result<Self> {
        if memory == Memory::Shared && !device.properties().shared_allocations {
            return Err(Refusal::SharedAllocation { device: device.to_string() }.into());
        }
        let (backend, buffer) = (device.backend()?, Self::zeroed(shape));
        with_room(&**backend, || buffer.storage.allocate(backend.place(), memory))?;
        Ok(buffer)
    }

    /// What `element` gives for each index, in the order of memory. Panics if the shape is past
    /// the limits, which for several axes are 2³² elements.
    pub fn from_fn(shape: Shape, element: impl FnMut(Shape) -> T) -> Self {
        let indices = (0..warpweft_device::limited(shape).volume()).map(|offset| shape.at(offset));
        let flat: Buffer<T> = indices.map(element).collect();
        Self::new(flat.storage, shape)
    }

    /// The same elements in another shape. If that holds another number of them, the buffer comes
    /// back with the error.
    pub fn reshape<New: Point>(self, shape: New) -> Result<Buffer<T, New>, (Error, Self)> {
        if shape.volume() != self.len() {
            return Err((Mismatch::Reshape { len: self.len(), shape: axes(shape) }.into(), self));
        }
        Ok(Buffer::new(self.storage, shape))
    }

    /// The size along each axis.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Waits for the submissions that use the buffer, and gives back what [`over`](Self::over) or
    /// `from` was given, up to date. If that fails, or was not an `O`, the buffer comes back too.
    pub fn into_inner<O: 'static>(self) -> Result<O, (Error, Self)> {
        let not_over = || Refusal::OtherOwner { owner: std::any::type_name::<O>() }.into();
        let owner = self
            .storage
            .on_host(Access::Update)
            .and_then(|_| self.storage.take_owner().ok_or_else(not_over));
        owner.map_err(|error| (error, self))
    }

    /// Makes any other device refuse the buffer, so that it never moves there by mistake. The
    /// host can still read and write it, and the device's sub-devices can use it.
    pub fn bound_to(self, device: &Device) -> Self {
        self.storage.bind(device.properties());
        self
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.storage.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits for the submissions that write the buffer, and lends its elements.
    ///
    /// Fails if one of those failed, until the buffer is overwritten.
    pub fn read(&self) -> Result<&[T]> {
        let address = self.storage.on_host(Access::Read)?;
        // SAFETY: the host's copy is current, and no writer can be submitted while `self` is borrowed.
        Ok(unsafe {
            std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), self.len())
        })
    }

    /// Waits for the submissions that use the buffer, and lends its elements for changing.
    ///
    /// Fails as [`read`](Self::read) does.
    pub fn write(&mut self) -> Result<&mut [T]> {
        self.lend(Access::Update)
    }

    /// Like [`write`](Self::write), but the elements start as zeros. Nothing is fetched from a
    /// device, and poison is cleared.
    pub fn overwrite(&mut self) -> Result<&mut [T]> {
        let elements = self.lend(Access::Overwrite)?;
        bytemuck::fill_zeroes(elements);
        Ok(elements)
    }

    fn lend(&mut self, access: Access) -> Result<&mut [T]> {
        let address = self.storage.on_host(access)?;
        // SAFETY: every task that uses the buffer has finished, and none can start while `self` is
        // borrowed. The host's copy is always initialised.
        Ok(unsafe {
            std::slice::from_raw_parts_mut(
                std::ptr::with_exposed_provenance_mut(address),
                self.len(),
            )
        })
    }
}

pub fn axes(shape: impl Point) -> Box<[usize]> {
    bytemuck::cast_slice(&[shape]).into()
}

/// Takes the vector's memory as the host's copy, without copying it.
impl<T: Pod + Send + Sync> From<Vec<T>> for Buffer<T> {
    fn from(elements: Vec<T>) -> Self {
        Self::over(elements)
    }
}

impl<T: Pod + Send + Sync> From<&[T]> for Buffer<T> {
    fn from(elements: &[T]) -> Self {
        elements.to_vec().into()
    }
}

impl<T: Pod + Send + Sync> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Vec::from_iter(elements).into()
    }
}

impl<T, Shape: Point> fmt::Debug for Buffer<T, Shape> {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "Buffer<{}> of {:?}", std::any::type_name::<T>(), self.shape)
    }
}

/// Lets `?` pass on the error of a call that gives its buffer back.
impl<T, Shape> From<(Error, Buffer<T, Shape>)> for Error {
    fn from((error, _): (Error, Buffer<T, Shape>)) -> Self {
        error
    }
}
