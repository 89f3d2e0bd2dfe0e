//! Arrays that groups read and write.

#![expect(unsafe_code, reason = "lends the host's copy as a slice")]

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

use crate::Result;
use crate::memory::{Access, HostMemory, Storage};

/// An array that moves to whichever device uses it.
///
/// Submissions are ordered by the buffers that they use, and keep their memory alive, so dropping
/// a buffer never waits and is always harmless.
pub struct Buffer<T> {
    pub(crate) storage: Arc<Storage>,
    element: PhantomData<T>,
}

impl<T: Pod + Send + Sync> Buffer<T> {
    fn new(storage: Storage) -> Self {
        Self { storage: Arc::new(storage), element: PhantomData }
    }

    /// `len` zeros. No memory is allocated until they are used, and then only where they are used.
    pub fn zeroed(len: usize) -> Self {
        Self::new(Storage::zeroed::<T>(len))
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
        Ok(unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), self.len()) })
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
        Ok(unsafe { std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(address), self.len()) })
    }
}

/// Takes the vector's memory as the host's copy, without copying it.
impl<T: Pod + Send + Sync> From<Vec<T>> for Buffer<T> {
    fn from(elements: Vec<T>) -> Self {
        let (memory, len) = HostMemory::over(elements);
        Self::new(Storage::over::<T>(memory, len))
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

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "Buffer<{}> of {}", std::any::type_name::<T>(), self.storage.len)
    }
}
