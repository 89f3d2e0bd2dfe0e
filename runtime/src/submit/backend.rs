//! What the runtime needs of a device.

use std::sync::Arc;

use super::job::Job;
use super::memory::Place;
use super::task::Task;
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::plan::{Explanation, Plan};

/// A device that has been started.
pub trait Backend: Send + Sync {
    /// Where its buffers are.
    fn place(&self) -> Place;

    fn memory_in_use(&self) -> usize;

    /// Gives back the memory that finished work and caches hold.
    fn trim(&self);

    /// Whether an allocation that ended in `error` might succeed after a `trim`.
    fn could_make_room(&self, _error: &Error) -> bool {
        false
    }

    /// Does all that can fail, then calls `accepted`, then lets `job` start `task`.
    fn submit(
        self: Arc<Self>,
        launch: Launch,
        plan: Option<Plan>,
        job: Job,
        task: &Arc<Task>,
        accepted: &dyn Fn(&Launch),
    ) -> Result<()>;

    /// Chooses a plan as a submission would, and so refuses what a submission would.
    fn explain(&self, launch: &Launch, plan: Option<Plan>) -> Result<Explanation>;
}

/// Calls `allocate`, and once more if it runs out of memory that `backend` can give back.
pub fn with_room<T>(backend: &dyn Backend, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
    match allocate() {
        Err(error) if backend.could_make_room(&error) => {
            backend.trim();
            allocate()
        }
        outcome => outcome,
    }
}
