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
        #[cfg(all(feature = "nccl", not(target_arch = "nvptx64")))]
        const IN_NCCL: cudarc::nccl::sys::ncclDataType_t;
    }
}

macro_rules! reducible {
    ($($number:ident $in_nccl:ident,)*) => {$(
        impl Reducible for $number {}

        impl private::Named for $number {
            #[cfg(all(feature = "nccl", not(target_arch = "nvptx64")))]
            const IN_NCCL: cudarc::nccl::sys::ncclDataType_t = cudarc::nccl::sys::ncclDataType_t::$in_nccl;
        }
    )*};
}

reducible! {
    f32 ncclFloat32,
    f64 ncclFloat64,
    i32 ncclInt32,
    i64 ncclInt64,
    u32 ncclUint32,
    u64 ncclUint64,
}
