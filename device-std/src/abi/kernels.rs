//! What is known of each kernel: by its own code, and then by the build step.

use bytemuck::{Pod, Zeroable};

/// What a kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelKind {
    /// One stage.
    Stage,
    /// Any sequence of small stages, in one block.
    Bundle,
    /// The whole group. Each thread holds the elements of so many items in registers, or with zero
    /// streams any number from memory.
    Resident(u32),
}

/// How a kernel describes itself to the build step, which reads these bytes from the PTX.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entry {
    /// The number of the group that is submitted, whose module holds the kernel.
    pub image: u32,
    /// As in [`KernelFacts`], like the next three.
    pub arm: u32,
    /// The largest block.
    pub threads: u32,
    /// The size of its group's arguments.
    pub words: u32,
    /// A hash of its group's sizes.
    pub layout: u32,
    /// What recursion may take of a thread's stack.
    pub stack_bytes: u32,
    kind: [u32; 2],
    /// The start of its own group's name, padded with zeros.
    pub group: [u8; 128],
    /// What follows that in the kernel's name, likewise.
    pub label: [u8; 128],
}

// SAFETY: `repr(C)` and made of integers, in an order that leaves no padding.
unsafe impl Zeroable for Entry {}
// SAFETY: as above.
unsafe impl Pod for Entry {}

impl Entry {
    /// The entry of the `arm` of `G`, at the venue `V`.
    #[cfg(target_arch = "nvptx64")]
    pub const fn new<G: crate::Template, V: crate::Venue>(
        group: &str,
        label: &str,
        arm: usize,
        kind: KernelKind,
    ) -> Self {
        const fn padded<const N: usize>(text: &str) -> [u8; N] {
            let (mut bytes, len) = ([0; N], if text.len() < N { text.len() } else { N });
            bytes.split_at_mut(len).0.copy_from_slice(text.as_bytes().split_at(len).0);
            bytes
        }
        Self {
            image: V::ID,
            arm: (V::FIRST_ARM + arm) as u32,
            threads: G::THREADS[arm],
            words: super::words(G::BUFFERS, G::SLOTS) as u32,
            layout: G::LAYOUT,
            stack_bytes: G::STACK_BYTES,
            kind: match kind {
                KernelKind::Stage => [0, 0],
                KernelKind::Bundle => [1, 0],
                KernelKind::Resident(turns) => [2, turns],
            },
            group: padded(group),
            label: padded(label),
        }
    }

    /// What the kernel runs.
    pub fn kind(&self) -> KernelKind {
        match self.kind {
            [0, _] => KernelKind::Stage,
            [1, _] => KernelKind::Bundle,
            [_, turns] => KernelKind::Resident(turns),
        }
    }
}

/// What the build step tells the runtime of a kernel. It prints as the Rust that makes it.
#[derive(Debug, Default)]
pub struct KernelFacts<Name = &'static str> {
    /// The number by which the group's body knows the kernel. For a stage it is the stage's. Those
    /// of called groups follow.
    pub arm: usize,
    /// Its name in the PTX.
    pub entry: Name,
    /// The largest block.
    pub threads: u32,
    /// The size of its group's arguments, as the GPU's build has it.
    pub words: usize,
    /// A hash of its group's sizes, likewise.
    pub layout: u32,
    /// The size of its one parameter.
    pub parameter_bytes: usize,
    /// The dynamic shared memory that it must be launched with.
    pub shared_bytes: u32,
    /// How many bytes of constant data a thread keeps on the chip from one trip to the next.
    pub kept_bytes: u32,
    /// The stack that a thread needs besides the kernel's spills, if the driver cannot tell.
    pub stack_bytes: usize,
    /// Whether an item may work for longer than its data suggests.
    pub open_ended: bool,
    /// Whether each block combines its atomics on a small buffer, and applies them as it ends.
    pub aggregates_atomics: bool,
    /// Whether two different `atomic` operations might meet on one element, so that it needs a
    /// [`Ledger`](super::Ledger).
    pub mixes_atomics: bool,
    /// Whether it has a loop that might never end.
    pub may_spin: bool,
    /// Whether such a loop comes after fused steps that might reject its data.
    pub needs_dry_runs: bool,
}
