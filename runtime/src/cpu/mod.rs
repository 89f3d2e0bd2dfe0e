//! The CPU device. One thread walks the schedule, and a team shares each stage with it.

mod panics;
mod roles;
mod run;
mod team;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rayon::ThreadPool;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::group::Kind;
use crate::job::{self, Job, OnHost};
use crate::launch::Launch;
use crate::memory::HostMemory;
use crate::task::Task;
use crate::{DeviceKind, Error, Explanation, Plan, Properties, Result};
pub use run::{Pace, run_foreign, run_host_task, run_prelude};

const PLANS: [(Plan, &str); 3] = [
    (Plan::Serial, "one thread"),
    (Plan::Team, "every stage on all threads"),
    (Plan::Adaptive, "each stage on as many threads as its measured time repays"),
];

/// Each role of a concurrent step is a thread.
const MOST_ROLES: usize = 1024;
/// More than any GPU has. Each thread keeps as much as its largest team needed.
const MOST_SHARED_BYTES: usize = 1 << 20;

pub struct Cpu {
    pool: Arc<ThreadPool>,
    /// Submissions that have been accepted and have no thread yet. Idle helpers make way for them.
    unstarted: Arc<AtomicUsize>,
    /// The memory of the latest temporaries, and its size, kept to save the page faults.
    scratch: Mutex<Option<(HostMemory, u128)>>,
}

impl Cpu {
    pub fn properties() -> Properties {
        let wanted = RefreshKind::nothing()
            .with_cpu(CpuRefreshKind::nothing())
            .with_memory(MemoryRefreshKind::nothing().with_ram());
        // The CPU works just as well on a system that will not describe it.
        let system = System::new_with_specifics(wanted).ok();
        let cpu = system.as_ref().and_then(|system| system.cpus().first());
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Properties {
            name: format!("CPU {}", cpu.map_or("", |cpu| cpu.brand())).trim().into(),
            kind: DeviceKind::Cpu,
            index: 0,
            uuid: None,
            memory: system.as_ref().map_or(0, System::total_memory),
            multiprocessors: threads,
            resident_blocks: MOST_ROLES,
            resident_kernels: threads,
            shared_allocations: true,
            driver: None,
            lacks: Vec::new(),
        }
    }

    pub fn new(threads: usize) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            pool: job::workers(threads)?,
            unstarted: Arc::default(),
            scratch: Mutex::default(),
        }))
    }

    pub fn submit(
        self: &Arc<Self>,
        mut launch: Launch,
        plan: Option<Plan>,
        job: Job,
        task: &Arc<Task>,
        accepted: impl FnOnce(&Launch),
    ) -> Result<()> {
        let plan = choose(&launch, plan)?;
        let bytes = launch.lay_out_temporaries(&|_| false) as u128;
        let scratch =
            match self.scratch.lock().take_if(|(_, size)| (bytes..=2 * bytes).contains(size)) {
                None if bytes > 0 => Some((HostMemory::zeroed(bytes)?, bytes)),
                kept => kept,
            };
        launch.place_temporaries(
            scratch.as_ref().map_or(crate::memory::ALIGNMENT, |(memory, _)| memory.address),
        );
        accepted(&launch);
        let (cpu, unstarted) =
            (self.clone(), job.dependencies.is_empty().then(|| Unstarted::count(&self.unstarted)));
        let work = move || {
            drop(unstarted);
            let results = run::run(&cpu, &launch, plan);
            if scratch.is_some() {
                *cpu.scratch.lock() = scratch;
            }
            Ok(results?)
        };
        job.run(task.clone(), OnHost { pool: self.pool.clone(), work });
        Ok(())
    }

    pub fn trim(&self) {
        *self.scratch.lock() = None;
    }

    pub fn explain(&self, launch: &Launch, plan: Option<Plan>) -> Result<Explanation> {
        let plans = PLANS.into_iter().map(|(plan, how)| (plan, Ok(how.into()))).collect();
        Ok(Explanation { schedule: launch.group.schedule, chosen: choose(launch, plan)?, plans })
    }
}

fn choose(launch: &Launch, forced: Option<Plan>) -> Result<Plan> {
    if let Some((launch, stage)) = launch.find(&|kind| matches!(kind, Kind::Foreign { .. })) {
        return Err(Error::Unsupported(format!(
            "{}: a foreign step needs a GPU",
            launch.place_of(stage)
        )));
    }
    launch.try_each(&mut |each| each.check_limits(|_| MOST_ROLES, |_| MOST_SHARED_BYTES))?;
    match forced {
        Some(plan) if PLANS.iter().all(|(known, _)| *known != plan) => {
            Err(plan.refusal(launch.name(), "it is for a GPU"))
        }
        _ => Ok(forced.unwrap_or(Plan::Adaptive)),
    }
}

struct Unstarted(Arc<AtomicUsize>);

impl Unstarted {
    fn count(counter: &Arc<AtomicUsize>) -> Self {
        counter.fetch_add(1, Ordering::Relaxed);
        Self(counter.clone())
    }
}

impl Drop for Unstarted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
