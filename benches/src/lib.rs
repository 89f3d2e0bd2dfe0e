//! Well-known kernels in Warpweft and in plain Rust, for the benchmarks and for their tests.

pub mod elementwise;
mod plain;
pub mod tiled;
pub mod trials;
