//! The seam between the runtime and its two back ends.

use std::sync::Arc;

use crate::cpu::Cpu;
use crate::cuda::Gpu;
use crate::job::Job;
use crate::launch::Launch;
use crate::memory::Place;
use crate::task::Task;
use crate::{Explanation, Plan, Result};

#[derive(Clone)]
pub enum Engine {
    Cpu(Arc<Cpu>),
    Gpu(Arc<Gpu>),
}

impl Engine {
    pub fn place(&self) -> Place {
        match self {
            Self::Cpu(_) => Place::Host,
            Self::Gpu(gpu) => Place::Gpu(gpu.card),
        }
    }

    /// Calls `allocate`, and once more if it runs out of memory that the engine can give back.
    pub fn with_room<T>(&self, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
        match self {
            Self::Cpu(_) => allocate(),
            Self::Gpu(gpu) => gpu.with_room(allocate),
        }
    }

    pub fn memory_in_use(&self) -> usize {
        match self {
            Self::Cpu(_) => crate::memory::HostMemory::in_use(),
            Self::Gpu(gpu) => gpu.card.in_use(),
        }
    }

    pub fn trim(&self) {
        match self {
            Self::Cpu(cpu) => cpu.trim(),
            Self::Gpu(gpu) => gpu.trim(),
        }
    }

    /// Does all that can fail, then calls `accepted`, then lets `job` start `task`.
    pub fn submit(
        &self,
        launch: Launch,
        plan: Option<Plan>,
        job: Job,
        task: &Arc<Task>,
        accepted: impl FnOnce(&Launch),
    ) -> Result<()> {
        match self {
            Self::Cpu(cpu) => cpu.submit(launch, plan, job, task, accepted),
            Self::Gpu(gpu) => gpu.submit(launch, plan, job, task, accepted),
        }
    }

    /// Chooses a plan as a submission would, and so refuses what a submission would.
    pub fn explain(&self, launch: &Launch, plan: Option<Plan>) -> Result<Explanation> {
        match self {
            Self::Cpu(cpu) => cpu.explain(launch, plan),
            Self::Gpu(gpu) => gpu.explain(launch, plan),
        }
    }
}
