//! NVIDIA's GPUs.
//!
//! A submission goes to a stream: the one that holds the work it depends on, or else an idle one.
//! Each stream caches an *instance* of each group and size: a CUDA Graph with its frame. The graph's
//! last node writes a report to host memory, so the host learns of results and faults by reading
//! memory, and a submission is one driver call.

mod adapter;
mod card;
mod driver;
mod features;
mod gpu;
mod graph;
mod kernels;
mod partition;
mod stamps;
mod streams;

pub use adapter::discover;
#[cfg(feature = "cudarc")]
pub use card::Card;
#[cfg(feature = "intercept")]
pub use driver::intercept;
pub use features::check_setting;
