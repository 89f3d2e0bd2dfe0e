//! One place's copy of a buffer.

#![expect(unsafe_code, reason = "copies between raw addresses")]

use std::ptr;
use std::sync::Arc;

use super::host::HostMemory;
use super::place::{Allocation, GpuMemory, Place};
use crate::error::Result;
use crate::submit::task::{Phase, Task};

const POISON_BYTES: u128 = size_of::<u32>() as u128;

pub struct Replica {
    pub location: Location,
    pub current: bool,
    /// The task that makes it current. If that failed, the contents are poisoned.
    pub filled_by: Option<Arc<Task>>,
    /// Whether that task only copies another replica.
    pub is_copy: bool,
    host: Option<HostMemory>,
    _device: Option<Allocation>,
    /// What owns the elements on a GPU, if they came from another library.
    #[cfg_attr(
        not(feature = "cudarc"),
        expect(dead_code, reason = "only that feature brings any")
    )]
    pub borrowed: Option<Box<dyn std::any::Any + Send>>,
}

#[derive(Clone, Copy)]
pub struct Location {
    pub place: Place,
    pub address: usize,
    /// The word by which kernels see poison without the host's help. Zero on the host.
    pub poison: usize,
}

impl Replica {
    pub fn on_host(memory: HostMemory) -> Self {
        let location = Location { place: Place::Host, address: memory.address, poison: 0 };
        Self {
            location,
            current: true,
            filled_by: None,
            is_copy: false,
            host: Some(memory),
            _device: None,
            borrowed: None,
        }
    }

    fn from_driver(memory: Allocation, bytes: u128) -> Self {
        Self::on_host(HostMemory::from_driver(memory, bytes as usize))
    }

    pub fn zeroed(place: Place, bytes: u128) -> Result<Self> {
        let Place::Gpu(card) = place else {
            return HostMemory::zeroed(bytes).map(Self::on_host);
        };
        let padded = bytes.next_multiple_of(POISON_BYTES);
        let memory = card.on_device(padded + POISON_BYTES)?;
        let location =
            Location { place, address: memory.address, poison: memory.address + padded as usize };
        Ok(Self {
            location,
            current: true,
            filled_by: None,
            is_copy: false,
            host: None,
            _device: Some(memory),
            borrowed: None,
        })
    }

    pub fn pinned(card: &'static dyn GpuMemory, bytes: u128) -> Result<Self> {
        Ok(Self::from_driver(card.pinned(bytes)?, bytes))
    }

    /// Two replicas that are the same memory.
    pub fn managed(card: &'static dyn GpuMemory, bytes: u128) -> Result<[Self; 2]> {
        let (on_host, mut on_gpu) =
            (Self::from_driver(card.managed(bytes)?, bytes), Self::zeroed(Place::Gpu(card), 0)?);
        on_gpu.location.address = on_host.location.address;
        Ok([on_host, on_gpu])
    }

    /// Whether it should have had a copy, which can be made again.
    pub fn copy_has_failed(&self) -> bool {
        self.is_copy && self.filled_by.iter().any(|copy| matches!(copy.phase(), Phase::Failed(_)))
    }

    pub fn is_over<O: 'static>(&self) -> bool {
        self.host.as_ref().is_some_and(HostMemory::is_over::<O>)
    }

    pub fn into_owner<O: 'static>(self) -> Option<O> {
        self.host?.into_owner()
    }
}

impl Location {
    pub fn on_host(address: usize) -> Self {
        Self { place: Place::Host, address, poison: 0 }
    }

    /// Copies `bytes` here, clears any poison, and waits.
    ///
    /// # Safety
    /// Both locations are that large, and nothing that conflicts runs meanwhile. They are the same
    /// memory or do not overlap.
    pub unsafe fn copy_from(self, from: Self, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both.
        unsafe {
            match (self.place, from.place) {
                (Place::Gpu(card), _) if self.address == from.address => card
                    .attract(self.address, bytes)
                    .and_then(|()| card.transfer(0, 0, 0, self.poison)),
                // The host faults in the pages of a managed buffer as it needs them.
                (Place::Host, _) if self.address == from.address => Ok(()),
                (Place::Gpu(card), _) | (_, Place::Gpu(card)) => {
                    card.transfer(from.address, self.address, bytes, self.poison)
                }
                (Place::Host, Place::Host) => {
                    ptr::copy_nonoverlapping(
                        ptr::with_exposed_provenance::<u8>(from.address),
                        ptr::with_exposed_provenance_mut(self.address),
                        bytes,
                    );
                    Ok(())
                }
            }
        }
    }
}
