//! Has Cargo and rustc compile a package's kernel modules for the GPU.

mod compile;
mod manifest;
mod source;
pub mod sysroot;

pub use compile::DeviceCrate;
pub use source::excerpt;
