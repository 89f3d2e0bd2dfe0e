//! Stencils of many shapes, which `cargo xtask test` holds to the budget for spills.

pub mod kernels;
