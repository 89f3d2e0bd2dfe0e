//! Where memory can be.

#![expect(unsafe_code, reason = "declares copies between raw addresses")]

use std::fmt;

use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Place {
    Host,
    Gpu(&'static dyn GpuMemory),
}

impl Place {
    /// Whether a copy from `source` to here needs no detour through the host.
    pub fn reaches(self, source: Self) -> bool {
        match (self, source) {
            (Self::Gpu(gpu), Self::Gpu(source)) => gpu.reaches(source.ordinal()),
            _ => true,
        }
    }
}

/// Zeroed memory, which lasts for as long as its owner.
pub struct Allocation {
    pub address: usize,
    pub _owner: Box<dyn Send + Sync>,
}

/// The memory of a physical GPU, which its sub-devices share.
pub trait GpuMemory: Sync {
    fn ordinal(&self) -> usize;

    fn on_device(&'static self, bytes: u128) -> Result<Allocation>;

    /// Host memory that GPUs reach directly, at the same address.
    fn pinned(&'static self, bytes: u128) -> Result<Allocation>;

    /// Memory whose pages the driver moves between the host and the GPU.
    fn managed(&'static self, bytes: u128) -> Result<Allocation>;

    /// Whether a copy from the GPU with that ordinal need not pass through the host. The first call
    /// opens the way.
    fn reaches(&self, source: usize) -> bool;

    /// Copies `bytes`, clears the destination's `poison` word unless that is null, and waits.
    ///
    /// # Safety
    /// The addresses are valid, on this GPU or on the host, and nothing that conflicts runs meanwhile.
    unsafe fn transfer(&self, from: usize, to: usize, bytes: usize, poison: usize) -> Result<()>;

    /// Moves the pages of a managed allocation to this GPU.
    ///
    /// # Safety
    /// The range is managed memory.
    unsafe fn attract(&self, address: usize, bytes: usize) -> Result<()>;
}

impl PartialEq for dyn GpuMemory {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal() == other.ordinal()
    }
}

impl fmt::Debug for dyn GpuMemory {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ordinal().fmt(to)
    }
}
