//! Starts work once the tasks that it depends on allow.

use std::sync::Arc;
use std::time::Instant;

use rayon::ThreadPool;
use smallvec::SmallVec;

use super::memory::Storage;
use super::task::{Failure, Finish, Phase, Task, Ticket, Waiter};
use crate::error::Result;
use crate::group::Results;

/// What a task must wait for, and the memory that it uses.
#[derive(Default)]
pub struct Job {
    pub dependencies: SmallVec<Dependency, 4>,
    pub held: SmallVec<Arc<Storage>, 16>,
    /// Whether it must know how its dependencies end before it starts.
    pub waits_on_host: bool,
}

pub struct Dependency {
    pub task: Arc<Task>,
    /// Whether the job reads what that task wrote, and so fails if it did.
    pub is_source: bool,
}

pub trait Work: Sized + Send + 'static {
    /// Where to carry on after waiting.
    fn pool(&self) -> &Arc<ThreadPool>;

    /// Whether the work can be started while this launch is still running.
    fn can_queue_behind(&self, _: &Ticket) -> bool {
        false
    }

    /// Starts the work, and sees to it that `task` finishes.
    fn start(self, job: Job, task: Arc<Task>);
}

impl Job {
    pub fn after(&mut self, task: &Arc<Task>, is_source: bool) {
        if task.has_succeeded() {
            return;
        }
        match self.dependencies.iter_mut().find(|known| Arc::ptr_eq(&known.task, task)) {
            Some(known) => known.is_source |= is_source,
            None => self.dependencies.push(Dependency { task: task.clone(), is_source }),
        }
    }

    /// The failure that has poisoned one of the job's inputs, if any is known yet.
    pub fn poison(&self) -> Option<Failure> {
        self.dependencies.iter().filter(|dependency| dependency.is_source).find_map(|source| {
            match source.task.phase() {
                Phase::Failed(failure) => Some(failure.inherited()),
                _ => None,
            }
        })
    }

    /// Starts `work` now if it can, and otherwise when it can.
    pub fn run(mut self, task: Arc<Task>, work: impl Work) {
        let mut poisoned = false;
        let mut blocker = None;
        // From the end, so that a long list is not searched again each time one of it finishes.
        for index in (0..self.dependencies.len()).rev() {
            let dependency = &self.dependencies[index];
            match dependency.task.phase() {
                Phase::Failed(_) if dependency.is_source => poisoned = true,
                Phase::Succeeded | Phase::Failed(_) => _ = self.dependencies.swap_remove(index),
                Phase::Launched(ticket)
                    if !self.waits_on_host && work.can_queue_behind(&ticket) => {}
                phase => {
                    blocker = Some((dependency.task.clone(), phase));
                    break;
                }
            }
        }
        match (blocker, poisoned.then(|| self.poison()).flatten()) {
            (Some((blocker, phase)), _) => {
                let pool = work.pool().clone();
                blocker.on_change(
                    &phase,
                    Waiter::Call(Box::new(move || pool.spawn(move || self.run(task, work)))),
                );
            }
            (None, Some(failure)) => self.fail(task, failure, work.pool().clone()),
            (None, None) => work.start(self, task),
        }
    }

    /// Fails the task once its dependencies have finished, since later work relies on that order.
    pub fn fail(mut self, task: Arc<Task>, failure: Failure, pool: Arc<ThreadPool>) {
        self.dependencies.iter_mut().for_each(|dependency| dependency.is_source = false);
        self.run(task, OnHost { pool, work: move || Err(failure) });
    }
}

/// Work that a thread of `pool` does by itself.
pub struct OnHost<F> {
    pub pool: Arc<ThreadPool>,
    pub work: F,
}

impl<F: FnOnce() -> Result<Results, Failure> + Send + 'static> Work for OnHost<F> {
    fn pool(&self) -> &Arc<ThreadPool> {
        &self.pool
    }

    fn start(self, job: Job, task: Arc<Task>) {
        let Self { pool, work } = self;
        let run = move || {
            let started = Instant::now();
            let outcome = work().map(|results| Finish { results, duration: started.elapsed() });
            drop(job);
            task.finish(outcome);
        };
        // A thread of the pool gets here only at the start of a job that was spawned for this.
        if pool.current_thread_index().is_some() { run() } else { pool.spawn(run) }
    }
}

/// Work on the host that only moves memory.
struct Transfer<F>(OnHost<F>);

pub fn transfer(
    work: impl FnOnce() -> Result<()> + Send + 'static,
    pool: Arc<ThreadPool>,
) -> impl Work {
    Transfer(OnHost { pool, work: move || Ok(work().map(|()| Results::default())?) })
}

impl<F: FnOnce() -> Result<Results, Failure> + Send + 'static> Work for Transfer<F> {
    fn pool(&self) -> &Arc<ThreadPool> {
        self.0.pool()
    }

    fn start(self, job: Job, task: Arc<Task>) {
        task.copying();
        self.0.start(job, task);
    }
}
