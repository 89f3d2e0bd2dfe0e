//! What can go wrong, and why.

mod causes;

use std::fmt;
use std::sync::atomic::AtomicBool;

pub use causes::{ForeignFailure, Loss, Mismatch, NotFound, Refusal, Site};

/// The result of anything that Warpweft can refuse or fail at.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused, or a submission failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No device fits the request.
    #[error(transparent)]
    NoDevice(#[from] NotFound),
    /// An environment variable has a value that makes no sense.
    #[error("{variable}={value:?} is not valid: expected {expected}")]
    BadSetting {
        /// The variable's name.
        variable: &'static str,
        /// What it was set to.
        value: String,
        /// The valid values.
        expected: String,
    },
    /// A group was submitted to a GPU, but has no PTX.
    #[error("`{group}` cannot run on a GPU: {reason}")]
    NoGpuCode {
        /// The group's name.
        group: &'static str,
        /// The cause, with its remedy.
        reason: &'static str,
    },
    /// A buffer's length does not fit the step or command that uses it. If `submit` says so,
    /// nothing has run.
    #[error(transparent)]
    Length(#[from] Mismatch),
    /// The device cannot do this: it lacks a feature, or a limit is passed. Nothing has run.
    #[error(transparent)]
    Unsupported(#[from] Refusal),
    /// A foreign step failed. If `submit` says so, nothing has run.
    #[error(transparent)]
    Foreign(#[from] ForeignFailure),
    /// Code in a group panicked.
    #[error(transparent)]
    Panic(#[from] Panic),
    /// The data comes from a submission that failed, and has not been overwritten since.
    #[error("the data is poisoned, because a submission that writes it failed: {0}")]
    Poisoned(Box<Error>),
    /// An allocation failed.
    #[error("cannot allocate {bytes} bytes on the {place}")]
    OutOfMemory {
        /// The size asked for.
        bytes: u128,
        /// "host" or "GPU".
        place: &'static str,
    },
    /// A kernel did what a GPU cannot recover from, or the hardware failed.
    /// Whatever then needs that GPU, or data that only it had, gives the same error.
    #[error("the GPU is lost until the process starts again: {0}")]
    Lost(Loss),
    /// The CUDA driver or the operating system reported an error.
    #[error("{call} failed: {message}")]
    System {
        /// What was being done.
        call: &'static str,
        /// The system's own words.
        message: String,
    },
}

/// A panic in a group, on either device.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub struct Panic {
    /// The group's name.
    pub group: &'static str,
    /// The source file.
    pub file: String,
    /// The line in that file.
    pub line: u32,
    /// The work-item that panicked, if the code was running for one. Where several do, the CPU
    /// reports the lowest and a GPU the first.
    pub item: Option<usize>,
    /// The panic's message. A GPU keeps its first 256 bytes.
    pub message: String,
}

impl fmt::Display for Panic {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "`{}` panicked at {}:{}", self.group, self.file, self.line)?;
        if let Some(item) = self.item {
            write!(to, " in work-item {item}")?;
        }
        write!(to, ": {}", self.message)
    }
}

impl Panic {
    /// `item` is as the device library reports it.
    pub(crate) fn new(
        group: &'static str,
        file: String,
        line: u32,
        item: u64,
        message: String,
    ) -> Self {
        let item = (item != warpweft_device::abi::NO_ITEM).then_some(item as usize);
        Self { group, file, line, item, message }
    }
}

impl From<rayon::ThreadPoolBuildError> for Error {
    fn from(error: rayon::ThreadPoolBuildError) -> Self {
        Self::System { call: "starting threads", message: error.to_string() }
    }
}

/// Set once the driver has been seen to be gone, as it is when the process is exiting.
pub(crate) static DRIVER_HAS_SHUT_DOWN: AtomicBool = AtomicBool::new(false);
