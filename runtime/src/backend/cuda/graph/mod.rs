//! The CUDA Graphs that carry out a plan's ops.

mod hosted;
mod instance;
mod key;
mod nodes;

pub use instance::{Graphs, Instance};
pub use key::Key;
