//! Halo exchange and all-reduce as steps of Warpweft's groups, across the ranks of an MPI job.
//!
//! [`run`] gives each rank a queue and its [`World`]. A group then calls [`exchange()`],
//! [`all_reduce()`] and [`all_sum()`] with `run(..)`, and whatever does not touch their buffers
//! overlaps them. Ranks with a GPU each talk through NCCL, and any others through MPI.

#![cfg_attr(target_arch = "nvptx64", no_std)]
#![deny(missing_docs)]

#[cfg(not(target_arch = "nvptx64"))]
mod halo;
#[cfg(all(feature = "nccl", not(target_arch = "nvptx64")))]
mod nccl;
mod operation;
mod steps;
#[cfg(not(target_arch = "nvptx64"))]
mod world;

pub use operation::{Operation, Reducible};
pub use steps::{all_reduce, all_sum, exchange};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    halo::Halo,
    world::{World, run},
};

/// A GPU's build of a kernel module only needs the names.
#[cfg(target_arch = "nvptx64")]
pub enum World {}
/// Likewise.
#[cfg(target_arch = "nvptx64")]
pub enum Halo {}
