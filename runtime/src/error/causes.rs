//! What the kinds of [`Error`](super::Error) hold.

#![allow(missing_docs, reason = "each variant's message shows what its fields are")]

use std::fmt::{self, Display};

/// A place in a group's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub group: &'static str,
    pub file: &'static str,
    pub line: u32,
}

impl Display for Site {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "`{}` at {}:{}", self.group, self.file, self.line)
    }
}

/// A search for a device that found none.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub struct NotFound {
    pub wanted: &'static str,
    /// The value of `WARPWEFT_DEVICE`.
    pub filter: Option<String>,
    pub reason: Option<String>,
}

impl Display for NotFound {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "no {} found", self.wanted)?;
        self.filter.iter().try_for_each(|filter| write!(to, " with WARPWEFT_DEVICE={filter}"))?;
        self.reason.iter().try_for_each(|reason| write!(to, ": {reason}"))
    }
}

/// A length, a shape or an index that does not fit.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Mismatch {
    #[error("{site}: the step reaches {needed} items, but `{buffer}` has only {len} elements")]
    TooShort { site: Site, buffer: &'static str, len: usize, needed: usize },
    #[error("{site}: the step reaches {needed:?}, but `{buffer}` has the shape {shape:?}")]
    OtherShape { site: Site, buffer: &'static str, shape: Box<[usize]>, needed: Box<[usize]> },
    #[error("{site}: `{}` and `{}` must be equally long, but have {} and {} elements", buffers[0], buffers[1], lens[0], lens[1])]
    UnequalLengths { site: Site, buffers: [&'static str; 2], lens: [usize; 2] },
    #[error("{site}: `{}` and `{}` must have one shape, but have {:?} and {:?}", buffers[0], buffers[1], shapes[0], shapes[1])]
    UnequalShapes { site: Site, buffers: [&'static str; 2], shapes: [Box<[usize]>; 2] },
    #[error("a copy needs equally long buffers, but they have {from} and {to} elements")]
    CopyLengths { from: usize, to: usize },
    #[error("a copy needs buffers of one shape, but they have {from:?} and {to:?}: `reshape` one")]
    CopyShapes { from: Box<[usize]>, to: Box<[usize]> },
    #[error("{len} elements do not have the shape {shape:?}")]
    Reshape { len: usize, shape: Box<[usize]> },
    #[error("index {index} of colour {colour} is already in colour {other}")]
    ColouredTwice { index: usize, colour: usize, other: usize },
    #[error("index {index} of colour {colour} is not below the length, {len}")]
    ColouredOutside { index: usize, colour: usize, len: usize },
    #[error("a halo lists ranks below {ranks}, in ascending order")]
    HaloRanks { ranks: usize },
}

/// What a device cannot do, or a limit that is passed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    #[error("`{group}` cannot run as plan `{plan}`: {reason}")]
    Plan { group: &'static str, plan: String, reason: String },
    #[error("there is no plan {name:?}: expected one of {}", known.join(", "))]
    UnknownPlan { name: String, known: Vec<String> },
    #[error("{site}: {reason}")]
    Step { site: Site, reason: String },
    #[error("{site}: {wanted} roles cannot run at once: this device's limit is {limit}")]
    Roles { site: Site, wanted: usize, limit: usize },
    #[error(
        "{site}: {wanted} bytes of shared memory are too many for a team: this device's limit is {limit}"
    )]
    SharedMemory { site: Site, wanted: usize, limit: usize },
    #[error(
        "`{group}` passes the limit of {most} calls in a submission, {deepest} deep: recursion must end by an `if` on the arguments"
    )]
    Calls { group: &'static str, most: usize, deepest: usize },
    #[error(
        "{site}: the device computes `{name}`, but `{callee}` needs it at submit. If it decides no size there, start `{callee}` with `let mut {name} = {name};`"
    )]
    ArgumentOnDevice { site: Site, callee: &'static str, name: &'static str },
    #[error("{device} cannot be divided into {parts} parts: {reason}")]
    Partition { device: String, parts: usize, reason: String },
    #[error("{device} has no shared allocations")]
    SharedAllocation { device: String },
    #[error("a buffer that is bound to {owner} cannot be used on {user}")]
    BoundElsewhere { owner: String, user: String },
    #[error("the buffer was not made over a `{owner}`")]
    OtherOwner { owner: &'static str },
    #[error("a colouring has fewer than {limit} elements and colours")]
    LargeColouring { limit: usize },
    #[error("memory is shared only on a primary context: make it with `CudaContext::new`")]
    OtherContext,
    #[error("a buffer starts at a multiple of {bytes} bytes")]
    Misaligned { bytes: usize },
    #[error("a memory operation has no schedule to explain")]
    NoSchedule,
}

/// Why a foreign step failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ForeignFailure {
    #[error("{site}: {message}")]
    Closure { site: Site, message: String },
    #[error(
        "a foreign step allocates on its stream, which a graph inside another cannot: give the library a workspace"
    )]
    Allocates,
}

/// The first sign that a GPU was lost.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Loss {
    /// The driver's `CUresult`.
    pub status: u32,
    pub message: String,
}
