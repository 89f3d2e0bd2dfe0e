//! Initialised memory on the host.

#![expect(unsafe_code, reason = "owns raw allocations")]

use std::alloc::Layout;
use std::any::{Any, TypeId};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::place::Allocation;
use crate::contain::contain;
use crate::error::{Error, Result};
use crate::group::ALIGNMENT;

/// Memory that is used through its address, while its owner is left alone.
pub struct HostMemory {
    pub address: usize,
    owner: NonNull<dyn Any + Send>,
    owner_type: TypeId,
    _counted: Counted,
}

/// The runtime's own memory, which no user can name and so take.
struct Padded(Box<[u8]>);

impl AsMut<[u8]> for Padded {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

static IN_USE: AtomicUsize = AtomicUsize::new(0);

/// Keeps so many bytes in the count of those in use.
struct Counted(usize);

impl Counted {
    fn new(bytes: usize) -> Self {
        IN_USE.fetch_add(bytes, Ordering::Relaxed);
        Self(bytes)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        IN_USE.fetch_sub(self.0, Ordering::Relaxed);
    }
}

// SAFETY: the owner is `Send`, and is touched only by value.
unsafe impl Send for HostMemory {}

impl HostMemory {
    /// The memory that `owner` lends, and its length.
    pub fn over<T, O: AsMut<[T]> + Send + 'static>(owner: O) -> (Self, usize) {
        let owner = NonNull::from(Box::leak(Box::new(owner)));
        // SAFETY: the box is leaked, so the owner stays where it is until `drop`.
        let elements = unsafe { &mut *owner.as_ptr() }.as_mut();
        (
            Self {
                address: elements.as_mut_ptr().expose_provenance(),
                owner,
                owner_type: TypeId::of::<O>(),
                _counted: Counted::new(size_of_val(elements)),
            },
            elements.len(),
        )
    }

    pub fn from_driver(memory: Allocation, bytes: usize) -> Self {
        Self {
            address: memory.address,
            owner: NonNull::from(Box::leak(Box::new(memory))),
            owner_type: TypeId::of::<Allocation>(),
            _counted: Counted::new(bytes),
        }
    }

    pub fn in_use() -> usize {
        IN_USE.load(Ordering::Relaxed)
    }

    pub fn is_over<O: 'static>(&self) -> bool {
        self.owner_type == TypeId::of::<O>()
    }

    pub fn into_owner<O: 'static>(mut self) -> Option<O> {
        self._counted = Counted(0);
        // SAFETY: as in `drop`, which does not run.
        let owner: Box<dyn Any> = unsafe { Box::from_raw(ManuallyDrop::new(self).owner.as_ptr()) };
        owner.downcast().ok().map(|owner| *owner)
    }

    pub fn zeroed(bytes: u128) -> Result<Self> {
        // Padded and not aligned, because only then does the system hand out untouched pages.
        let padded = usize::try_from(bytes + ALIGNMENT as u128)
            .ok()
            .filter(|size| Layout::array::<u8>(*size).is_ok());
        let block =
            padded.and_then(|size| bytemuck::allocation::try_zeroed_slice_box::<u8>(size).ok());
        let block = Padded(block.ok_or(Error::OutOfMemory { bytes, place: "host" })?);
        let (mut memory, _) = Self::over(block);
        memory.address = memory.address.next_multiple_of(ALIGNMENT);
        Ok(memory)
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: it came from `Box::leak`, and whatever used the memory kept `self` alive.
        let owner = unsafe { Box::from_raw(self.owner.as_ptr()) };
        contain("the destructor of a buffer's owner", || drop(owner));
    }
}
