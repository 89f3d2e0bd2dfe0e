//! SYCL-style task graphs for NVIDIA GPUs, scheduled at compile time.
//!
//! A [`command_group!`] is a function made of steps. The macro works out what each step reads and
//! writes, fuses and orders the steps, and a [`Queue`] launches the result as one CUDA Graph, or
//! runs it on the CPU.
//!
//! ```
//! use warpweft::prelude::*;
//! use warpweft::{Buffer, Device, Queue};
//!
//! command_group! {
//!     fn scale_and_sum(x: &mut [f64], factor: f64) -> f64 {
//!         parallel_for(x.len(), |i| x[i] *= factor);
//!         sum(x.len(), |i| x[i])
//!     }
//! }
//!
//! let queue = Queue::on(&Device::cpu()?)?;
//! let mut x = Buffer::from(vec![1.0, 2.0, 3.0]);
//! assert_eq!(queue.submit(scale_and_sum(&mut x, 2.0))?.wait()?, 12.0);
//! assert_eq!(x.read()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), warpweft::Error>(())
//! ```
//!
//! To run on a GPU, the group must be in a module that `build.rs` passes to `nvptx_builder::build`.

#![cfg_attr(target_arch = "nvptx64", no_std)]
#![deny(missing_docs)]

pub use bytemuck::{Pod, Zeroable};
pub use colours::Colours;
pub use warpweft_device::{
    Atomic, AtomicGrid, AtomicInteger, AtomicNumber, Atomics, Element, Elements, Grid, Grid2,
    Grid3, GroupBuffer, Index, Index2, Index3, Layout, List, Number, OrderDependent, Over, Padded,
    Part, Point, Private, Real, Reduce, Room, Scalar, Share, Shared, Signals, Team, Tiles,
    Unchanging, clock, math, multiprocessor, padded, ptx,
};
// The host's is `std`'s own, so that a glob import of both is not ambiguous.
#[cfg(not(target_arch = "nvptx64"))]
#[doc(no_inline)]
pub use std::println;
#[cfg(target_arch = "nvptx64")]
pub use warpweft_device::println;
#[cfg(feature = "half")]
pub use warpweft_device::{Half, bf16, f16};
pub use warpweft_macros::{Args, command_group, instantiate, kernel};

/// What a kernel module needs.
pub mod prelude {
    pub use crate::{
        Args, Atomic, Colours, Element, Grid2, Grid3, Index, Index2, Index3, List, OrderDependent,
        Real, Reduce, Shared, Signals, Team, command_group, instantiate, kernel, padded,
    };
    #[cfg(feature = "half")]
    pub use crate::{Half, bf16, f16};
    #[doc(no_inline)]
    pub use core::sync::atomic::Ordering;
}

mod colours;
#[doc(hidden)]
pub mod mistakes;

#[cfg(not(target_arch = "nvptx64"))]
mod api;
#[cfg(not(target_arch = "nvptx64"))]
mod backend;
#[cfg(not(target_arch = "nvptx64"))]
mod contain;
#[cfg(not(target_arch = "nvptx64"))]
pub mod error;
#[cfg(not(target_arch = "nvptx64"))]
mod group;
#[cfg(not(target_arch = "nvptx64"))]
mod launch;
#[cfg(not(target_arch = "nvptx64"))]
mod log;
#[cfg(not(target_arch = "nvptx64"))]
mod plan;
#[cfg(not(target_arch = "nvptx64"))]
mod properties;
#[cfg(not(target_arch = "nvptx64"))]
pub mod schedule;
#[cfg(not(target_arch = "nvptx64"))]
mod submit;

// The planner's tests have groups of their own.
#[cfg(test)]
extern crate self as warpweft;

#[cfg(all(feature = "cudarc", not(target_arch = "nvptx64")))]
pub use cudarc;

#[cfg(not(target_arch = "nvptx64"))]
pub use {
    api::{Buffer, Colouring, Command, Device, Event, Handle, Queue},
    error::{Error, Panic, Result},
    group::Instantiated,
    plan::{Explanation, Plan, Whole},
    properties::{DeviceKind, Properties},
    submit::memory::Memory,
};

/// What generated code uses. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use warpweft_device::*;

    pub use crate::colours::Listed;

    #[cfg(not(target_arch = "nvptx64"))]
    pub use crate::{
        api::HostArg,
        group::*,
        launch::call::{Callee, listed},
        launch::foreign::{enqueue, vouched},
        schedule::{Control, Size},
        submit::Bindings,
    };
    #[cfg(not(target_arch = "nvptx64"))]
    pub use inventory;

    #[cfg(all(feature = "intercept", not(target_arch = "nvptx64")))]
    pub use crate::backend::cuda::intercept::{Interception, intercept};
}
