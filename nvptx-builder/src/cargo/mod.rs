//! Has Cargo and rustc compile a package's kernel modules for the GPU.

mod checks;
mod compile;
mod manifest;
mod project;
mod source;
mod statics;
pub mod sysroot;

pub use checks::Checks;
pub use compile::DeviceCrate;
pub use project::Project;
pub use source::excerpt;
