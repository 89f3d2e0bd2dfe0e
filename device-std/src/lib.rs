//! What Warpweft's kernels call, on the CPU and on the GPU. Use it through the `warpweft` crate.
//!
//! The code that `command_group!` generates is the same for both targets. It talks to a
//! [`Context`], which `cpu` and `gpu` each define with the same methods.

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(abi_ptx, allow_internal_unstable, asm_experimental_arch),
    allow(internal_features)
)]
#![expect(unsafe_code, reason = "this crate turns raw launch parameters into safe views")]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

pub mod abi;
mod arg;
mod columns;
#[cfg(not(target_arch = "nvptx64"))]
pub mod cpu;
#[cfg(target_arch = "nvptx64")]
pub mod gpu;
mod reduce;
mod scalar;
mod signals;

pub use arg::{Arg, Arguments, Extent};
pub use columns::{Column, Columns};
#[cfg(not(target_arch = "nvptx64"))]
pub use cpu::Context;
#[cfg(target_arch = "nvptx64")]
pub use gpu::Context;
pub use reduce::{Accumulator, Max, Min, Number, Sum};
pub use scalar::{Scalar, Var};
pub use signals::Signals;

/// The position of a work-item in its range.
pub type Index = usize;

/// The time on the device's own clock, from an arbitrary start. A GPU's may tick as seldom as
/// once a microsecond.
#[inline(always)]
pub fn clock() -> core::time::Duration {
    Context::clock()
}

/// The number of the multiprocessor, or on Linux the CPU core, that is running this code just now.
#[inline(always)]
pub fn multiprocessor() -> u32 {
    Context::multiprocessor()
}

/// A value whose bytes are all zero.
#[inline(always)]
pub fn zeroed<T: bytemuck::Pod>() -> T {
    T::zeroed()
}

/// Returns its argument. Stable Rust accepts an attribute on a closure only in this position.
#[inline(always)]
pub fn code<F>(closure: F) -> F {
    closure
}
