//! Weighted Jacobi and conjugate gradients on a sparse matrix. Other crates' groups call these, so
//! this one does without `std`.

#![no_std]

mod kernels;

pub use kernels::*;
