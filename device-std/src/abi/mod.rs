//! The memory layouts that the runtime, the build step and the kernels agree on.

mod kernels;
pub mod notes;

use bytemuck::{Pod, Zeroable};

use crate::Scalar;
pub use kernels::{Entry, KernelFacts, KernelKind};

/// Threads per block of a stage's kernel.
pub const STAGE_THREADS: u32 = 256;
/// The threads of the one block that runs a bundle of small stages.
pub const BUNDLE_THREADS: u32 = 512;
/// The most words that follow the header of a kernel's parameter.
pub const PARAMETER_WORDS: usize = (32764 - size_of::<Header>()) / 8;
/// Threads of the kernel that ends each launch.
pub const FINISH_THREADS: u32 = 256;
/// The most blocks that a resident kernel may have.
pub const RESIDENT_BLOCKS: u32 = 160;
/// How many layers a thread takes an item of at once. They share most of their index arithmetic and
/// bounds checks, and in a stencil some loads.
pub const LAYERS: usize = 4;
/// What a resident block publishes of four words of a reduction, each with a tag: one memory sector.
pub const EXCHANGE_CELL_BYTES: usize = 32;
/// Before those cells: a cache line for the `u32` at which the blocks count themselves.
pub const MEETING_BYTES: usize = 128;
/// The most 32-bit words that the reductions of one stage may hold.
pub const STAGE_WORDS: usize = 16;
/// The fewest items that a block of a scan takes at a time.
pub const SCAN_ITEMS: usize = 1024;
/// The most values that a group may return.
pub const RESULTS: usize = 8;
/// How many launches of one stream may await collection.
pub const REPORTS: u32 = 512;
/// Stands for the work-item while code runs outside any range.
pub const NO_ITEM: u64 = u64::MAX;

/// The threads of a block whose teams have `size` items.
pub const fn team_threads(size: usize) -> u32 {
    if size <= 32 { STAGE_THREADS } else { size as u32 }
}

/// How many neighbouring items a thread of an elementwise stage takes at once, if its largest
/// element has so many bytes.
pub const fn lanes(widest: usize) -> usize {
    match widest {
        1..=2 => 8,
        3..=4 => 4,
        5..=8 => 2,
        _ => 1,
    }
}

/// The room in which a block of a stage publishes so many words of its totals, or that it is done.
pub const fn cell_bytes(words: usize) -> usize {
    if words == 0 { 16 } else { 16 * words.div_ceil(2) }
}

/// How many zeroed `u64` the blocks of a scan of `T`s need to tell each other their totals.
pub const fn scan_words<T>(items: usize) -> usize {
    // A counter, and then the levels of a tree with 32 branches.
    let tiles = items / SCAN_ITEMS + 1;
    16 + (tiles + tiles / 31 + 8) * size_of::<T>().div_ceil(4)
}

/// Room for one scalar.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Slot(pub [u64; 4]);

impl Slot {
    /// A slot that holds `value`.
    #[inline(always)]
    pub fn of<T: Scalar>(value: T) -> Self {
        let mut slot = Self::default();
        Self::check::<T>();
        // SAFETY: the value fits, and a `Scalar` has no uninitialised bytes.
        unsafe { (&raw mut slot).cast::<T>().write_unaligned(value) };
        slot
    }

    /// The value that the slot holds.
    ///
    /// # Safety
    /// The slot is all zeros, or was made from a `T`.
    #[inline(always)]
    pub unsafe fn get<T: Scalar>(self) -> T {
        Self::check::<T>();
        // SAFETY: the value fits, and the caller vouches for its bytes.
        unsafe { core::mem::transmute_copy(&self) }
    }

    #[inline(always)]
    fn check<T>() {
        const {
            assert!(
                size_of::<T>() <= size_of::<Slot>(),
                "a scalar of a group holds at most 32 bytes: pass a larger value as an argument"
            );
        }
    }
}

/// A buffer as a launch sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct RawBuffer {
    /// The first element. On a GPU it is aligned to 16 bytes at least.
    pub address: usize,
    /// The number of elements.
    pub len: usize,
    /// The address of a `u32` that is set while the contents are poisoned, with
    /// [`READS`](Self::READS) and [`WRITES`](Self::WRITES) in its low bits.
    pub poison: usize,
}

impl RawBuffer {
    /// The launch depends on the contents.
    pub const READS: usize = 1;
    /// The launch may change the contents.
    pub const WRITES: usize = 2;
}

/// The part of a kernel's parameters that depends on its place in the graph.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Header {
    /// The [`Frame`] of the graph.
    pub frame: usize,
    /// Where blocks count themselves, and leave their parts of a reduction. It starts as zeros.
    pub partials: usize,
    /// Where the first stages list the poison words of the buffers that the launch writes. Zero in
    /// a called group.
    pub outputs: usize,
    /// Non-zero to visit the range from its end, which the stage before left in the cache.
    pub backwards: usize,
    /// Where the group's scalars are.
    pub links: Links,
    /// Zero, or which of the stage's dry runs this is, from one.
    pub dry_run: usize,
    /// For a stage whose atomics need checking.
    pub ledger: Ledger,
}

/// A hash table of the elements that a stage has changed atomically, and how. It starts as zeros.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Ledger {
    /// The first entry.
    pub address: usize,
    /// More than the elements that the stage could change, or zero if it is not checked.
    pub entries: usize,
}

impl Ledger {
    /// An entry is a key and a state.
    pub const ENTRY_BYTES: usize = 16;
}

/// Where one call of a group finds its scalars. All zeros for the group that was submitted.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Links {
    /// Where its own slots start in the frame.
    pub first_slot: usize,
    /// A bit for each value argument that the device computes. The parameters then hold the number
    /// of its slot in the frame.
    pub arguments: u64,
}

/// The one parameter of each of a group's kernels.
#[repr(C)]
pub struct Params<const WORDS: usize> {
    /// What differs between the nodes of a graph.
    pub header: Header,
    /// The buffers: temporaries, buffer arguments, and those inside struct arguments. Then the
    /// slots: scalars that the host computed, and value arguments. Any more are unused.
    pub words: [u64; WORDS],
}

/// How many of those words a group needs.
pub const fn words(buffers: usize, slots: usize) -> usize {
    (buffers * size_of::<RawBuffer>() + slots * size_of::<Slot>()) / 8
}

/// A hash of some sizes. Lists that differ in one place always differ in it.
pub const fn layout(mut sizes: &[usize]) -> u32 {
    let mut hash = 0u32;
    while let [size, rest @ ..] = sizes {
        (hash, sizes) = (hash.wrapping_mul(0x9e37_79b1).wrapping_add(*size as u32), rest);
    }
    hash
}

/// How many words the parameter of a group's bundles has. Updating a node takes time for each.
pub const fn bundle_words(words: usize, calls: bool) -> usize {
    match words + if calls { 2000 } else { 200 } {
        wanted if wanted < PARAMETER_WORDS => wanted,
        _ => PARAMETER_WORDS,
    }
}

/// How the words of a bundle's parameter start. Its stages follow, and then their arguments.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bundle {
    /// How many words are in use.
    pub words: u32,
    /// How many stages there are.
    pub stages: u32,
    /// Where the submitted group's arguments start, if the header has `outputs`.
    pub watched: u32,
    /// One, until the kernel before has finished. It is where a stage before the first would have it.
    pub unfinished: u32,
}

/// One stage of a [`Bundle`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BundledStage {
    /// Its number among the arms of the submitted group and of all that it calls.
    pub arm: u32,
    /// The word at which its group's arguments start.
    pub arguments: u32,
    /// As in [`Header`].
    pub links: Links,
    /// The first of the warps that run it, which wrap round the block.
    pub first_warp: u32,
    /// How many there are.
    pub warps: u32,
    /// Counts them down as they bring their totals.
    pub unjoined: u32,
    /// Counts them down as they finish.
    pub unfinished: u32,
}

/// How many stamps a GPU's trace holds until the host takes them.
pub const STAMPS: u32 = 1 << 20;

/// The parameter of the kernel that notes the time for a trace.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stamp {
    /// A `u32` that counts the stamps.
    pub counter: usize,
    /// Room for [`STAMPS`] pairs of a time and a mark, in host memory.
    pub ring: usize,
    /// Says what is stamped. Not zero.
    pub mark: u64,
}

/// The parameter of the kernel that zeroes part of a frame.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Clear {
    /// The first byte.
    pub address: usize,
    /// A multiple of 8.
    pub bytes: usize,
}

/// The start of a graph's device memory; its scalars follow. All zeros between launches.
#[repr(C)]
pub struct Frame {
    /// The first fault of the launch.
    pub fault: Fault,
    /// The complement of the earliest start time in nanoseconds, so that zero means "not yet".
    pub started: u64,
}

/// What went wrong in a launch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fault {
    /// Zero while all is well, else one of the constants below.
    pub state: u32,
    /// The line of the panic.
    pub line: u32,
    /// The work-item that panicked, or [`NO_ITEM`].
    pub item: u64,
    /// The arguments of a deferred call.
    pub arguments: [u64; 8],
    /// The end of the file's name, padded with zeros.
    pub file: [u8; 128],
    /// The start of the message, padded with zeros.
    pub message: [u8; 256],
}

impl Fault {
    /// An input was poisoned, so nothing ran.
    pub const SKIPPED: u32 = 1;
    /// A panic, with its line, file and message filled in.
    pub const DESCRIBED: u32 = 2;
    /// Recursion went too deep.
    pub const OUT_OF_STACK: u32 = 3;
    /// `DEFERRED + k`: a thread was about to call panicking function `k` with `arguments`.
    pub const DEFERRED: u32 = 4;
}

/// What a finished launch leaves in host memory.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Report {
    /// The launch's number on its stream. Written last.
    pub sequence: u64,
    /// How long the launch ran.
    pub nanoseconds: u64,
    /// Non-zero if `fault` has been filled in. A launch with one result touches one cache line.
    pub failed: u64,
    /// The group's return values.
    pub results: [Slot; RESULTS],
    /// What went wrong.
    pub fault: Fault,
}

/// The parameter of the kernel that ends each launch.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Finish {
    /// The [`Frame`] of the graph.
    pub frame: usize,
    /// How many bytes from the frame's start to clear for the next launch; a multiple of 8.
    pub clear: usize,
    /// The same after a fault, when blocks may have left their parts of a reduction behind.
    pub clear_after_fault: usize,
    /// As in [`Header`].
    pub outputs: usize,
    /// The length of that list.
    pub output_count: usize,
    /// The stream's `u64` count of finished launches.
    pub finished: usize,
    /// The stream's ring of [`REPORTS`] reports.
    pub reports: usize,
    /// How many values the group returns.
    pub result_count: usize,
    /// Their slots in the frame, 16 bits each.
    pub result_slots: [u16; RESULTS],
}

/// The parameter of the kernel that decides whether a WHILE node runs its body.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Condition {
    /// The [`Frame`] of the graph.
    pub frame: usize,
    /// The loop's slot.
    pub slot: usize,
    /// Zero if the slot is a flag. Otherwise it counts the trips left, and the body makes this many.
    pub trips: u64,
    /// The node's conditional handle.
    pub handle: u64,
}

macro_rules! plain_data {
    ($($layout:ty),*) => {$(
        // SAFETY: `repr(C)` and made of integers, in an order that leaves no padding.
        unsafe impl Zeroable for $layout {}
        // SAFETY: as above.
        unsafe impl Pod for $layout {}
    )*};
}
plain_data!(
    Slot,
    RawBuffer,
    Header,
    Links,
    Ledger,
    Bundle,
    BundledStage,
    Clear,
    Stamp,
    Fault,
    Finish,
    Condition
);
