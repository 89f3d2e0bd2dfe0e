//! Initialised memory on the host.

#![expect(unsafe_code, reason = "owns raw allocations")]

use std::alloc::Layout;
use std::any::Any;
use std::ptr::NonNull;

use super::ALIGNMENT;
use crate::{Error, Result};

/// Memory that is used through its address, while its owner is left alone.
pub struct HostMemory {
    pub address: usize,
    owner: NonNull<dyn Any + Send>,
}

// SAFETY: the owner is `Send`, and is touched only by value.
unsafe impl Send for HostMemory {}

impl HostMemory {
    /// The memory that `owner` lends, and its length.
    pub fn over<T, O: AsMut<[T]> + Send + 'static>(owner: O) -> (Self, usize) {
        let owner = NonNull::from(Box::leak(Box::new(owner)));
        // SAFETY: the box is leaked, so the owner stays where it is until `drop`.
        let elements = unsafe { &mut *owner.as_ptr() }.as_mut();
        (Self { address: elements.as_mut_ptr().expose_provenance(), owner }, elements.len())
    }

    pub fn zeroed(bytes: u128) -> Result<Self> {
        // Padded and not aligned, because only then does the system hand out untouched pages.
        let padded = usize::try_from(bytes + ALIGNMENT as u128).ok().filter(|size| Layout::array::<u8>(*size).is_ok());
        let block = padded.and_then(|size| bytemuck::allocation::try_zeroed_slice_box::<u8>(size).ok());
        let (mut memory, _) = Self::over(block.ok_or(Error::OutOfMemory { bytes, place: "host" })?);
        memory.address = memory.address.next_multiple_of(ALIGNMENT);
        Ok(memory)
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: it came from `Box::leak`, and whatever used the memory kept `self` alive.
        drop(unsafe { Box::from_raw(self.owner.as_ptr()) });
    }
}
