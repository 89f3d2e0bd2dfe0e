//! Where commands are submitted.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::command::{Command, Operation};
use super::device::Device;
use super::event::Event;
use crate::error::{Refusal, Result};
use crate::plan::Explanation;
use crate::submit::Backend;
use crate::submit::job::Job;
use crate::submit::memory::Storage;
use crate::submit::task::{Failure, Phase, Task};

/// Finished tasks kept for reuse, so that a steady stream of submissions allocates nothing.
const MOST_SPARE: usize = 1024;

/// Runs commands on one device.
///
/// A command waits only for earlier ones that use the same buffers, on any queue, thread or
/// device. A queue is `Send + Sync`, and a device can have any number of them. Dropping one
/// neither cancels nor waits for its work.
pub struct Queue {
    device: Device,
    backend: Arc<dyn Backend>,
    in_order: bool,
    tasks: Mutex<Tasks>,
}

#[derive(Default)]
struct Tasks {
    /// In the order of submission.
    unfinished: VecDeque<Arc<Task>>,
    /// When to look past the front of `unfinished`.
    sweep_at: usize,
    spare: VecDeque<Arc<Task>>,
    /// The earliest failure that `wait` has yet to report.
    failure: Option<Failure>,
}

impl Queue {
    /// A queue on [`Device::best`].
    pub fn new() -> Result<Self> {
        Self::on(&Device::best()?)
    }

    /// A queue on `device`.
    pub fn on(device: &Device) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            backend: device.backend()?.clone(),
            in_order: false,
            tasks: Mutex::default(),
        })
    }

    /// Makes each command also wait for the one submitted to this queue before it.
    pub fn in_order(self) -> Self {
        Self { in_order: true, ..self }
    }

    /// The device that the queue runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Starts `command` and returns at once.
    ///
    /// An error here means that nothing has run and no buffer has changed. A later failure reaches
    /// whoever waits on the event, on the queue, or on a buffer that the command writes.
    pub fn submit<R>(&self, command: Command<'_, R>) -> Result<Event<R>> {
        // An in-order queue stays locked, so that it has one order whichever threads use it.
        let mut tasks = self.tasks.lock();
        let previous = tasks.unfinished.back().filter(|_| self.in_order).cloned();
        let job = || {
            let mut job = Job::default();
            command.after.iter().chain(&previous).for_each(|task| job.after(task, false));
            job
        };
        let task = tasks.recycle();
        let tasks = self.in_order.then_some(tasks);
        let may_use = |storage: &Arc<Storage>| storage.check_bound(self.device.properties());
        match &command.operation {
            Operation::Group(bindings) => {
                bindings.buffers().try_for_each(may_use)?;
                bindings.submit(&self.backend, command.plan, job, &task)?;
            }
            Operation::Memory(operation) => {
                operation.buffers().try_for_each(may_use)?;
                operation.submit(&*self.backend, job(), &task)?;
            }
        }
        tasks.unwrap_or_else(|| self.tasks.lock()).unfinished.push_back(task.clone());
        Ok(Event { task, decode: command.decode })
    }

    /// Blocks until everything submitted to this queue so far has finished. Returns the first
    /// failure among that work which nobody has collected yet.
    pub fn wait(&self) -> Result<()> {
        let unfinished: Vec<_> = self.tasks.lock().unfinished.iter().cloned().collect();
        unfinished.into_iter().for_each(|task| _ = task.wait());
        let mut tasks = self.tasks.lock();
        tasks.sweep();
        tasks
            .failure
            .take()
            .filter(|failure| !failure.is_collected())
            .map_or(Ok(()), |failure| Err(failure.collect()))
    }

    /// Says what was fused, renamed and chosen for `command`, and why not, without running it.
    pub fn explain<R>(&self, command: Command<'_, R>) -> Result<Explanation> {
        match &command.operation {
            Operation::Group(bindings) => {
                self.backend.explain(&bindings.launch(None)?, command.plan)
            }
            Operation::Memory(_) => Err(Refusal::NoSchedule.into()),
        }
    }
}

impl Tasks {
    /// A task for a new submission.
    fn recycle(&mut self) -> Arc<Task> {
        if self.unfinished.len() > self.sweep_at {
            self.sweep();
        }
        while let Some(task) = self.unfinished.pop_front_if(|task| task.has_succeeded()) {
            self.spare.extend((self.spare.len() < MOST_SPARE).then_some(task));
        }
        // A buffer or an event may still name the oldest. Some are held for good, and must go.
        for _ in 0..self.spare.len().min(4) {
            let Some(mut task) = self.spare.pop_front() else { break };
            if let Some(unshared) = Arc::get_mut(&mut task) {
                *unshared = Task::default();
                return task;
            }
            self.spare.extend((self.spare.len() < MOST_SPARE / 2).then_some(task));
        }
        Arc::default()
    }

    /// Forgets every finished task.
    fn sweep(&mut self) {
        self.unfinished.retain(|task| match task.phase() {
            Phase::Succeeded => {
                self.spare.extend((self.spare.len() < MOST_SPARE).then(|| task.clone()));
                false
            }
            Phase::Failed(failure) => {
                self.failure =
                    self.failure.take().filter(|earlier| !earlier.is_collected()).or(Some(failure));
                false
            }
            Phase::Pending | Phase::Copying | Phase::Launched(_) => true,
        });
        self.sweep_at = 2 * self.unfinished.len() + 16;
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.debug_struct("Queue")
            .field("device", &self.device)
            .field("in_order", &self.in_order)
            .finish()
    }
}
