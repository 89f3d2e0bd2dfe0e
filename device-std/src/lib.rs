//! What Warpweft's kernels call, on the CPU and on the GPU. Use it through the `warpweft` crate.
//!
//! The code that `command_group!` generates is the same for both targets. It talks to a
//! `Context`, which `cpu` and `gpu` each define with the same methods.

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(
        abi_ptx,
        allow_internal_unstable,
        asm_experimental_arch,
        auto_traits,
        core_float_math,
        core_intrinsics,
        negative_impls
    ),
    allow(internal_features)
)]
#![deny(missing_docs)]
#![expect(unsafe_code, reason = "this crate turns raw launch parameters into safe views")]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

#[doc(hidden)]
pub mod abi;
mod arg;
mod atomic;
mod call;
mod checks;
mod columns;
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
pub mod cpu;
mod debug;
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
pub mod gpu;
mod grid;
#[cfg(feature = "half")]
mod half_floats;
pub mod math;
mod point;
mod reduce;
mod scalar;
mod sealed;
mod shared;
mod signals;
mod space;
mod team;
mod template;

pub use atomic::{Atomic, AtomicInteger, AtomicNumber, OrderDependent};
pub use call::{GroupBuffer, List};
pub use grid::{Grid, Grid2, Grid3, Part};
#[cfg(feature = "half")]
pub use half_floats::{Half, bf16, f16};
pub use math::Real;
pub use point::Point;
pub use reduce::{Number, Reduce};
pub use scalar::{Element, Scalar, Unchanging};
pub use shared::{
    AtomicGrid, Atomics, Elements, Layout, Padded, Room, Share, Shared, Tiles, padded,
};
pub use signals::Signals;
pub use team::{Over, Private, Team};

// For generated code and the runtime.
#[doc(hidden)]
pub use {
    arg::{Arg, Arguments, Extent, Field},
    call::{Call, Held, Returned},
    checks::{
        ATTEMPTING, RAISED, fits_a_slot, hash_of, is_team_size, past, raise, trust_earlier_steps,
    },
    columns::{Column, Columns},
    point::limited,
    reduce::{Accumulator, Combined, Max, Min, Sum},
    scalar::Var,
    shared::Arena,
    space::{Around, Checker, Items, Outside, Region, Shell, Space, Subset, Whole},
    target::Context,
    template::{At, Called, Narrow, Submitted, Template, Venue, Wide, Width},
};

use checks::check_room;
#[cfg(not(target_arch = "nvptx64"))]
use cpu as target;
#[cfg(target_arch = "nvptx64")]
use gpu as target;

/// The position of a work-item in its range.
pub type Index = usize;
/// The row and the column of a work-item.
pub type Index2 = [usize; 2];
/// The plane, the row and the column of a work-item.
pub type Index3 = [usize; 3];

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
#[doc(hidden)]
#[inline(always)]
pub fn zeroed<T: bytemuck::Pod>() -> T {
    T::zeroed()
}

/// Returns its argument. Stable Rust accepts an attribute on a closure only in this position.
#[doc(hidden)]
#[inline(always)]
pub fn code<F>(closure: F) -> F {
    closure
}
