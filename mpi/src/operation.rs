//! What an all-reduce can do, and to which numbers.

#[cfg(not(target_arch = "nvptx64"))]
use mpi::datatype::Equivalence;
use warpweft::Number;
#[cfg(target_arch = "nvptx64")]
use warpweft::Number as Equivalence;

/// How an all-reduce combines the ranks' values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::NoUninit, bytemuck::Zeroable)]
#[repr(u32)]
pub enum Operation {
    /// Their sum.
    Sum = 0,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

/// A number that both MPI and NCCL can combine: a float, or an integer of 32 or 64 bits.
pub trait Reducible: Number + Equivalence + private::Named {}

mod private {
    pub trait Named {
        /// Its `ncclDataType_t`.
        const IN_NCCL: i32;
    }
}

macro_rules! reducible {
    ($($number:ident $in_nccl:literal,)*) => {$(
        impl Reducible for $number {}

        impl private::Named for $number {
            const IN_NCCL: i32 = $in_nccl;
        }
    )*};
}

reducible! { i32 2, u32 3, i64 4, u64 5, f32 7, f64 8, }
