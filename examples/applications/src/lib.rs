//! Whole applications, for their programs and for the benchmarks. They have a package of their own
//! because a program loads every group that it links.

pub mod kernels;
pub mod multigrid;
pub mod npb;
pub mod wave;
