//! What a device says of itself.

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's processor.
    Cpu,
    /// An NVIDIA GPU.
    Gpu,
}

/// What a device is and has.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Properties {
    /// The name that its maker gives it.
    pub name: String,
    /// CPU or GPU.
    pub kind: DeviceKind,
    /// Its number among the devices of its kind, as in `gpu:1`.
    pub index: usize,
    /// What tells a GPU from any other, in any process.
    pub uuid: Option<[u8; 16]>,
    /// Its memory, in bytes.
    pub memory: u64,
    /// A GPU's multiprocessors, or the CPU's threads.
    pub multiprocessors: usize,
    /// The most blocks that can be running at once, and so the most roles of a `concurrent` step.
    /// Roles that need many registers get fewer.
    pub resident_blocks: usize,
    /// The most kernels that can be running at once.
    pub resident_kernels: usize,
    /// Whether it supports [`Memory::Shared`](crate::Memory::Shared).
    pub shared_allocations: bool,
    /// For a GPU, the newest CUDA that its driver supports, such as "CUDA 12.4".
    pub driver: Option<String>,
    /// Each feature that a GPU or its driver lacks, with the reason. Other plans stand in for them.
    pub lacks: Vec<String>,
}

impl Properties {
    /// Whether the two are of the same device, or of parts of it.
    pub(crate) fn shares_memory_with(&self, other: &Self) -> bool {
        (self.kind, self.index) == (other.kind, other.index)
    }
}
