//! Buffers that share their memory with other crates' arrays. Each crate is a feature.

#[cfg(feature = "cudarc")]
mod cudarc;
#[cfg(feature = "ndarray")]
mod ndarray;
