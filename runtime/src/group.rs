//! The static tables in which `command_group!` describes a group to the runtime.

#![expect(unsafe_code, reason = "generated code vouches for its tables")]
#![allow(missing_docs, reason = "reachable only from generated code")]

use std::alloc::Layout;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU32;

use warpweft_device::Context;
use warpweft_device::abi::{
    KernelFacts, RESULTS, SCAN_ITEMS, STAGE_THREADS, Slot, lanes, team_threads,
};

use crate::schedule::{Schedule, Size};

/// Of every allocation that the runtime makes.
pub const ALIGNMENT: usize = 256;

pub struct Group {
    pub schedule: &'static Schedule,
    pub file: &'static str,
    /// These come first among a launch's buffers, then `arguments`, then the buffers of structs.
    pub temporaries: &'static [Temporary],
    /// How many of the temporaries, at their end, only a resident kernel uses.
    pub spares: usize,
    /// How many regions of memory the temporaries and calls share among them.
    pub regions: usize,
    pub arguments: &'static [Argument],
    /// How many buffers the kernels take. The elements of lists have theirs after these.
    pub buffers: usize,
    /// As the host's build has it.
    pub layout: u32,
    /// Buffers whose addresses the runtime trades.
    pub pairs: &'static [[usize; 2]],
    /// Whether the frame says where any buffer is, and so must start as zeros.
    pub moves_on_device: bool,
    /// One for each `run`.
    pub sites: &'static [CallSite],
    /// The arm of the kernel that runs several small stages, if there is one.
    pub bundle_arm: Option<usize>,
    pub checks: &'static [Check],
    /// The slot of each [section](crate::launch::sections).
    pub sections: &'static [usize],
    /// How many of a launch's slots the prelude fills.
    pub host_slots: usize,
    pub frame_slots: usize,
    /// The frame slots of the return values.
    pub results: &'static [u16],
    /// One for each stage.
    pub kernels: &'static [Kernel],
    pub resident: Result<Resident, &'static str>,
    /// Runs a stage on the CPU or, with the number after the last stage's, the prelude.
    pub body: fn(usize, &Context),
    /// One for each arm, those of called groups included.
    pub pace: &'static [Pace],
    pub image: Result<Image, &'static str>,
}

/// How long an item of a stage took the last time, in nanoseconds. It decides how many threads
/// share the stage, which never changes the result.
pub struct Pace(pub(crate) AtomicU32);

impl Pace {
    /// A stage that has never run counts as slow.
    #[expect(clippy::new_without_default, reason = "only statics hold one")]
    pub const fn new() -> Self {
        Self(AtomicU32::new(f32::MAX.to_bits()))
    }
}

/// A group's tables, but for `pace` and `image`, which each instantiation has for itself.
pub trait Tables {
    const GROUP: Group;
}

/// A generic group whose kernels were compiled for these arguments, by the `instantiate!` that
/// `Site` stands for. Host code that is generic too needs this bound, and leaves `Site` to inference.
///
/// # Safety
/// Only the macros implement it.
#[diagnostic::on_unimplemented(
    message = "no kernels were compiled for `{Self}`",
    label = "not instantiated",
    note = "add `instantiate!({Self});` to a module that build.rs names"
)]
pub unsafe trait Instantiated<Site> {
    #[doc(hidden)]
    fn group() -> &'static Group;
}

/// Lists a group, so that a GPU can load every kernel before its first launch.
pub struct Registered(pub &'static Group);

inventory::collect!(Registered);

/// Host slots that must hold these truth values for a step to run.
pub type Guards = &'static [(usize, bool)];

pub struct CallSite {
    pub stage: usize,
    /// Where the called group's arms start, from the start of the caller's.
    pub first_arm: usize,
    /// The arguments that the device computes: the position of each, and the caller's slot.
    pub links: &'static [(usize, usize)],
}

pub struct Temporary {
    pub region: usize,
    pub len: Size,
    /// Otherwise it needs no memory.
    pub guards: Guards,
    pub element: Layout,
}

pub const fn element<T>() -> Layout {
    assert!(
        align_of::<T>() <= ALIGNMENT,
        "the elements of a buffer are aligned to at most 256 bytes"
    );
    Layout::new::<T>()
}

pub struct Argument {
    pub written: bool,
    /// If this range covers the buffer, its old contents are never looked at.
    pub overwritten_over: Option<Size>,
}

/// A buffer's `shape` must be at least `needed`, which may be the shape of `partner`.
pub struct Check {
    pub needed: Size,
    pub shape: Size,
    pub rank: usize,
    pub exact: bool,
    pub buffer: &'static str,
    pub partner: Option<&'static str>,
    pub guards: Guards,
    pub line: u32,
}

pub struct Kernel {
    pub kind: Kind,
    pub guards: Guards,
    /// The stage has work if any of these holds.
    pub needs: &'static [(Guards, Need)],
    /// The pairs whose addresses are traded after it.
    pub trades: &'static [(Guards, usize)],
    /// How many dry runs come first, if its code may spin.
    pub dry_runs: usize,
    /// The lengths of the buffers in which items write elements other than their own.
    pub scattered: &'static [Size],
}

#[derive(Clone, Copy)]
pub enum Need {
    Always,
    IfAnyItems,
    /// Only if the loop with this slot is not unrolled.
    IfLooped(usize),
    /// Only if this pair is the other way round, and then it must not run otherwise.
    IfTraded(usize),
}

pub enum Kind {
    Parallel {
        range: Size,
        /// The room that they take, in units of eight bytes.
        reductions: usize,
        /// Whether the last block to finish has more to do.
        joins: bool,
        /// Whether one thread has scalars to compute, for which it need not wait for the items.
        has_aside: bool,
        pattern: Pattern,
    },
    Teams {
        range: Size,
        size: usize,
        /// For each team.
        shared_bytes: Size,
    },
    Scan {
        range: Size,
    },
    /// Scalar steps on one thread.
    Scalars,
    /// A single task, which may run for any length of time.
    Task,
    Concurrent {
        roles: Size,
    },
    Host(HostTask),
    /// The stages of other groups, whose temporaries are in this region.
    Calls {
        region: usize,
    },
    /// What it enqueues may depend on these slots of the launch, and on the buffers' addresses.
    Foreign {
        slots: &'static [std::ops::Range<usize>],
        /// Otherwise a host thread runs its closure each time.
        is_captured: bool,
    },
}

/// What a GPU's thread takes at a time, where there are items enough.
#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    Single,
    /// So many neighbours, in an elementwise stage.
    Lanes(usize),
    /// An item from each of several rows.
    Rows,
    Planes,
}

impl Pattern {
    /// `elements` has the size of each that moves to or from memory.
    pub const fn of(is_elementwise: bool, mut elements: &[usize], rank: usize) -> Self {
        let mut widest = 0;
        while let [size, rest @ ..] = elements {
            (widest, elements) = (if *size > widest { *size } else { widest }, rest);
        }
        match lanes(widest) {
            lanes @ 2.. if is_elementwise => Self::Lanes(lanes),
            _ if rank == 3 => Self::Planes,
            _ if rank == 2 => Self::Rows,
            _ => Self::Single,
        }
    }
}

impl Kernel {
    /// The threads of a GPU's block, and how many items it takes at a time.
    pub fn block(&self) -> (u32, usize) {
        match self.kind {
            Kind::Parallel { .. } => (STAGE_THREADS, STAGE_THREADS as usize),
            Kind::Teams { size, .. } => (team_threads(size), team_threads(size) as usize / size),
            Kind::Scan { .. } => (STAGE_THREADS, SCAN_ITEMS),
            Kind::Scalars
            | Kind::Task
            | Kind::Concurrent { .. }
            | Kind::Host(_)
            | Kind::Calls { .. }
            | Kind::Foreign { .. } => (1, 1),
        }
    }

    /// The dry runs that it needs, with these `facts`.
    pub fn dry_runs(&self, facts: &KernelFacts) -> RangeInclusive<usize> {
        1..=if facts.needs_dry_runs { self.dry_runs } else { 0 }
    }

    /// Whether the order of its items could show in its atomics, with these `facts`.
    pub fn mixes_atomics(&self, facts: &KernelFacts) -> bool {
        facts.mixes_atomics
            && matches!(self.kind, Kind::Parallel { .. } | Kind::Teams { .. } | Kind::Scan { .. })
    }

    /// Whether it can be part of a bundle or of a resident kernel, which check neither.
    pub fn can_share_a_launch(&self, facts: &KernelFacts) -> bool {
        self.dry_runs(facts).is_empty() && !self.mixes_atomics(facts)
    }

    pub fn reductions(&self) -> usize {
        if let Kind::Parallel { reductions, .. } = self.kind { reductions } else { 0 }
    }
}

/// What must be copied from a GPU and back for a host task.
pub struct HostTask {
    pub buffers: &'static [Staged],
    /// The buffers of the struct arguments that it reads.
    pub structs: &'static [std::ops::Range<usize>],
    /// Like [`Guards`], for slots of the frame.
    pub guards: Guards,
    /// The frame slot of its result.
    pub result: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Staged {
    pub index: usize,
    /// The frame slot that says where the buffer has moved to, if it can move.
    pub address_slot: Option<usize>,
    pub written: bool,
}

pub struct Resident {
    /// From the fewest items to the most.
    pub kernels: &'static [ResidentKernel],
    /// How often the threads wait for each other in these two ways, over one trip round each loop.
    pub barriers: usize,
    pub reductions: usize,
    /// The buffers that stay in registers.
    pub held: &'static [&'static str],
}

pub struct ResidentKernel {
    pub arm: usize,
    /// Items per thread, or zero for any number, streamed from memory.
    pub turns: usize,
    /// The largest block.
    pub threads: u32,
}

/// What the build step made of a group.
pub struct Image {
    pub code: Code,
    /// The kernel that decides a WHILE node.
    pub condition: Code,
    /// The kernel that turns a deferred panic into text.
    pub describe: &'static str,
    pub kernels: &'static [KernelFacts],
}

impl Image {
    /// What is known of an arm's kernel, which a stage that makes calls lacks.
    pub fn facts(&self, arm: usize) -> Option<&KernelFacts> {
        Some(&self.kernels[self.kernels.binary_search_by_key(&arm, |facts| facts.arm).ok()?])
    }
}

/// One module, in each of its forms.
pub struct Code {
    pub sm_70: &'static str,
    pub sm_90: &'static str,
    /// What `ptxas` made of it, with the architecture: 90 for sm_90.
    pub native: &'static [(usize, &'static [u8])],
}

/// The values that a group returns.
pub type Results = [Slot; RESULTS];
