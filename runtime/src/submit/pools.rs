//! The runtime's threads.

use std::sync::{Arc, LazyLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Result;

/// Enough for a transfer in each direction beside a late launch or two.
const SERVICE_THREADS: usize = 4;
/// As many as a GPU has streams.
const HOST_THREADS: usize = 8;
/// A worker holds the private values of a whole team, and an unoptimised build several copies of
/// them. Only the pages that are touched take memory.
pub const WORKER_STACK_BYTES: usize = 64 << 20;

type Pool = LazyLock<Result<Arc<ThreadPool>>>;

/// The threads that run kernels.
pub fn workers(threads: usize) -> Result<Arc<ThreadPool>> {
    start_pool(ThreadPoolBuilder::new().stack_size(WORKER_STACK_BYTES), "cpu", threads)
}

fn start_pool(
    builder: ThreadPoolBuilder,
    name: &'static str,
    threads: usize,
) -> Result<Arc<ThreadPool>> {
    Ok(builder
        .num_threads(threads)
        .thread_name(move |index| format!("warpweft-{name}-{index}"))
        .build()?
        .into())
}

/// The threads that move data, and launch work that could not be launched at submit.
pub fn service() -> Result<&'static Arc<ThreadPool>> {
    static POOL: Pool =
        LazyLock::new(|| start_pool(ThreadPoolBuilder::new(), "service", SERVICE_THREADS));
    POOL.as_ref().map_err(Clone::clone)
}

/// The threads that drive a GPU through groups with host tasks.
pub fn host_tasks() -> Result<&'static Arc<ThreadPool>> {
    static POOL: Pool = LazyLock::new(|| {
        start_pool(ThreadPoolBuilder::new().stack_size(WORKER_STACK_BYTES), "host", HOST_THREADS)
    });
    POOL.as_ref().map_err(Clone::clone)
}
