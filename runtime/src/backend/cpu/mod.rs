//! The CPU device. One thread walks the schedule, and a team shares each stage with it.

mod first_panic;
mod roles;
mod run;
mod team;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::Adapter;
use crate::error::{Refusal, Result};
use crate::group::{ALIGNMENT, Kind};
use crate::launch::Launch;
use crate::plan::{Explanation, Plan};
use crate::properties::{DeviceKind, Properties};
use crate::submit::job::{Job, OnHost};
use crate::submit::memory::{HostMemory, Place};
use crate::submit::task::Task;
use crate::submit::{Backend, pools};
use team::Pool;

const PLANS: [(Plan, &str); 3] = [
    (Plan::Serial, "one thread"),
    (Plan::Team, "every stage on all threads"),
    (Plan::Adaptive, "each stage on as many threads as its measured time repays"),
];

/// Each role of a concurrent step is a thread.
const MOST_ROLES: usize = 1024;
/// More than any GPU has. Each thread keeps as much as its largest team needed.
const MOST_SHARED_BYTES: usize = 1 << 20;

struct Cpu {
    pool: Pool,
    /// The memory of the latest temporaries, and its size, kept to save the page faults.
    scratch: Mutex<Option<(HostMemory, u128)>>,
}

/// The CPU, or some of its threads.
struct Threads(Properties);

pub fn discover() -> Box<dyn Adapter> {
    let wanted = RefreshKind::nothing()
        .with_cpu(CpuRefreshKind::nothing())
        .with_memory(MemoryRefreshKind::nothing().with_ram());
    // The CPU works just as well on a system that will not describe it.
    let system = System::new_with_specifics(wanted).ok();
    let cpu = system.as_ref().and_then(|system| system.cpus().first());
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    Box::new(Threads(Properties {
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
    }))
}

impl Adapter for Threads {
    fn properties(&self) -> &Properties {
        &self.0
    }

    fn start(&self) -> Result<Arc<dyn Backend>> {
        let pool =
            Pool { threads: pools::workers(self.0.multiprocessors)?, unstarted: Arc::default() };
        Ok(Arc::new(Cpu { pool, scratch: Mutex::default() }))
    }

    fn divide(
        &self,
        names: Vec<String>,
    ) -> Result<Vec<Box<dyn Adapter>>, Box<dyn std::error::Error>> {
        let threads = self.0.multiprocessors / names.len();
        let part = |name| Properties {
            name,
            multiprocessors: threads,
            resident_kernels: threads,
            ..self.0.clone()
        };
        Ok(names.into_iter().map(|name| Box::new(Self(part(name))) as _).collect())
    }
}

impl Backend for Cpu {
    fn place(&self) -> Place {
        Place::Host
    }

    fn memory_in_use(&self) -> usize {
        HostMemory::in_use()
    }

    fn submit(
        self: Arc<Self>,
        mut launch: Launch,
        plan: Option<Plan>,
        job: Job,
        task: &Arc<Task>,
        accepted: &dyn Fn(&Launch),
    ) -> Result<()> {
        let plan = choose(&launch, plan)?;
        let bytes = launch.lay_out_temporaries(&|_| false) as u128;
        let scratch =
            match self.scratch.lock().take_if(|(_, size)| (bytes..=2 * bytes).contains(size)) {
                None if bytes > 0 => Some((HostMemory::zeroed(bytes)?, bytes)),
                kept => kept,
            };
        launch.place_temporaries(scratch.as_ref().map_or(ALIGNMENT, |(memory, _)| memory.address));
        accepted(&launch);
        let unstarted = job.dependencies.is_empty().then(|| Unstarted::count(&self.pool.unstarted));
        let pool = self.pool.threads.clone();
        let work = move || {
            drop(unstarted);
            let results = run::run(&self.pool, &launch, plan);
            if scratch.is_some() {
                *self.scratch.lock() = scratch;
            }
            Ok(results?)
        };
        job.run(task.clone(), OnHost { pool, work });
        Ok(())
    }

    fn trim(&self) {
        *self.scratch.lock() = None;
    }

    fn explain(&self, launch: &Launch, plan: Option<Plan>) -> Result<Explanation> {
        let plans = PLANS.into_iter().map(|(plan, how)| (plan, Ok(how.into()))).collect();
        Ok(Explanation::new(launch, choose(launch, plan)?, plans))
    }
}

fn choose(launch: &Launch, forced: Option<Plan>) -> Result<Plan> {
    if let Some((launch, stage)) = launch.find(&|kind| matches!(kind, Kind::Foreign { .. })) {
        return Err(Refusal::Step {
            site: launch.site_of(stage),
            reason: "a foreign step needs a GPU".into(),
        }
        .into());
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
