//! Orders submissions by their buffers, moves those to the device, and hands the work to its back end.

mod backend;
mod bindings;
pub mod job;
pub mod memory;
mod operations;
pub mod pools;
pub mod task;

pub use backend::{Backend, with_room};
pub use bindings::{Bindings, Turn};
pub use operations::MemoryOperation;
