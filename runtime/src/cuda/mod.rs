//! The GPU device.
//!
//! A submission goes to a *lane*, which is a stream: the one that holds the work it depends on, or
//! else an idle one. Each lane caches an *instance* of each group and size: a CUDA Graph with its
//! frame. The graph's last node writes a report to host memory, so the host learns of results
//! and faults by reading memory, and a submission is one driver call.

mod arguments;
mod card;
mod driver;
mod features;
mod frame;
mod graph;
mod grids;
mod hosted;
mod instance;
mod kernels;
mod lane;
mod lanes;
mod layout;
mod op;
mod outline;
mod partition;
mod planner;
mod reports;
mod stamps;
mod waiting;

use std::collections::HashMap;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use rayon::ThreadPool;

use crate::group::{Group, Kind, Registered};
use crate::job::{self, Job, OnHost, Work};
use crate::launch::Launch;
use crate::memory::ALIGNMENT;
use crate::task::Task;
use crate::{DeviceKind, Error, Explanation, Plan, Properties, Result};
pub use card::{Card, DeviceMemory, SlowToFree};
use driver::Attribute;
pub use driver::has_shut_down;
#[cfg(feature = "intercept")]
pub use driver::intercept;
use driver::{Function, Module};
pub use features::check_setting;
use features::{Feature, Features};
use instance::{Graphs, Instance, Key};
use kernels::Kernels;
use lane::Lane;
use lanes::{Lanes, Reservation};
pub use partition::Partition;
use partition::Scope;
pub use waiting::Ticket;

const OLDEST_ARCHITECTURE: usize = 7;
/// The driver has no attribute for this. NVIDIA documents it for every discrete GPU from sm_70 on.
const RESIDENT_KERNELS: usize = 128;

/// The usable GPUs, or why there are none.
pub fn discover() -> Result<Vec<Properties>, String> {
    let mut reason = "the driver reports no GPU".to_owned();
    let found = (0..driver::initialise()?)
        .filter_map(|ordinal| describe(ordinal).map_err(|error| reason = error.to_string()).ok());
    let found: Vec<_> = found.collect();
    if found.is_empty() { Err(reason) } else { Ok(found) }
}

fn describe(index: usize) -> Result<Properties> {
    let device = driver::Device::get(index)?;
    let name = device.name()?;
    if device.attribute(Attribute::Major)? < OLDEST_ARCHITECTURE {
        return Err(Error::NoDevice(format!("the {name} is older than sm_70")));
    }
    if device.attribute(Attribute::HasMemoryPools)? == 0 {
        return Err(Error::NoDevice(format!("the driver offers no memory pools on the {name}")));
    }
    let multiprocessors = device.attribute(Attribute::Multiprocessors)?;
    Ok(Properties {
        name,
        kind: DeviceKind::Gpu,
        index,
        uuid: Some(device.uuid()?),
        memory: device.memory()? as u64,
        multiprocessors,
        resident_blocks: multiprocessors * device.attribute(Attribute::BlocksPerMultiprocessor)?,
        resident_kernels: RESIDENT_KERNELS,
        shared_allocations: device.attribute(Attribute::SharesManagedMemory)? != 0,
        driver: Some(driver::version()?.to_string()),
        lacks: Features::of(device)?.reasons(),
    })
}

pub struct Gpu {
    pub card: &'static Card,
    multiprocessors: usize,
    service: Arc<ThreadPool>,
    lanes: Lanes,
    /// By the address of the group.
    kernels: Mutex<HashMap<usize, Arc<Kernels>>>,
    condition: OnceCell<(Module, Function)>,
    watcher: waiting::Watcher,
    /// Last, since the rest was made in it.
    scope: Scope,
}

impl Gpu {
    pub fn new(
        ordinal: usize,
        multiprocessors: usize,
        partition: Option<Arc<Partition>>,
    ) -> Result<Arc<Self>> {
        let card = Card::open(ordinal)?;
        let scope = Scope { card, partition };
        let gpu = Self {
            card,
            multiprocessors,
            service: job::service()?.clone(),
            lanes: Lanes::new(&scope)?,
            kernels: Mutex::default(),
            condition: OnceCell::new(),
            watcher: waiting::Watcher::default(),
            scope,
        };
        // Loading a group later would wait for running kernels. One that fails to load here fails
        // again, with its error, when it is submitted.
        for group in inventory::iter::<Registered> {
            _ = gpu.kernels(group.0).and_then(|kernels| gpu.condition(&kernels));
        }
        Ok(Arc::new(gpu))
    }

    fn kernels(&self, group: &'static Group) -> Result<Arc<Kernels>> {
        let key = std::ptr::from_ref(group).addr();
        if let Some(loaded) = self.kernels.lock().get(&key) {
            return Ok(loaded.clone());
        }
        let loaded = Arc::new(Kernels::load(&self.scope, group)?);
        Ok(self.kernels.lock().entry(key).or_insert(loaded).clone())
    }

    /// The kernel that decides a WHILE node, which is the same for every group. A driver without
    /// such nodes could not load it.
    fn condition(&self, of: &Kernels) -> Result<Option<Function>> {
        let loaded = || self.condition.get_or_try_init(|| of.load_condition());
        let loaded = self.card.features.has(Feature::Conditional).then(loaded).transpose()?;
        Ok(loaded.map(|(_, kernel)| *kernel))
    }

    pub fn explain(&self, launch: &Launch, forced: Option<Plan>) -> Result<Explanation> {
        let kernels = self.kernels(launch.group)?;
        let chosen = outline::Outline::new(self, &kernels, launch, forced)?.plan;
        Ok(planner::Planner::new(self, &kernels, launch).explain(chosen))
    }

    pub fn trim(&self) {
        self.lanes.drain();
        self.lanes.iter().for_each(|lane| lane.trim());
        self.card.trim();
    }

    /// Calls `allocate`. If memory runs out, gives back what finished work and cached graphs hold,
    /// and calls it again.
    pub fn with_room<T>(&self, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
        match allocate() {
            Err(Error::OutOfMemory { bytes, place: "GPU" })
                if bytes <= self.card.memory as u128 =>
            {
                self.trim();
                allocate()
            }
            outcome => outcome,
        }
    }

    pub fn submit(
        self: &Arc<Self>,
        mut launch: Launch,
        forced: Option<Plan>,
        mut job: Job,
        task: &Arc<Task>,
        accepted: impl FnOnce(&Launch),
    ) -> Result<()> {
        let (mut key, reservation) = (Key::new(&launch, forced), self.lanes.reserve(&job, task));
        let captures =
            launch.find(&|kind| matches!(kind, Kind::Foreign { is_captured: true, .. })).is_some();
        let place = |launch: &mut Launch, is_resident: &[bool], is_beside: bool| {
            let bytes =
                launch.lay_out_temporaries(&|each| is_resident.get(each.number) == Some(&true));
            let room = || reservation.lane.temporaries(self.card, bytes, is_beside);
            let memory = (bytes > 0).then(|| self.with_room(room)).transpose()?;
            launch.place_temporaries(memory.as_ref().map_or(ALIGNMENT, |memory| memory.address));
            Result::<_>::Ok(memory)
        };
        let mut temporaries = None;
        if captures {
            temporaries = place(&mut launch, &[], true)?;
            key.add_captured(&launch);
        }
        let instance = match reservation.lane.cached(&key) {
            Some(instance) => instance,
            None => {
                let kernels = self.kernels(launch.group)?;
                let built = Arc::new(self.with_room(|| {
                    Instance::new(self, &reservation.lane, &kernels, &launch, forced)
                })?);
                reservation.lane.remember(key, built.clone());
                built
            }
        };
        let is_beside = captures || matches!(instance.graphs, Graphs::Hosted(_));
        if !captures {
            temporaries = place(&mut launch, &instance.is_resident, is_beside)?;
        }
        let pool = is_beside.then(job::host_tasks).transpose()?;
        if is_beside {
            reservation.lane.line_up(task, &mut job);
        }
        if let (Graphs::Hosted(hosted), Some(pool)) = (&instance.graphs, pool) {
            let (pool, hosted) = (pool.clone(), hosted.clone());
            accepted(&launch);
            // The claim on the lane keeps independent submissions from waiting for this instance.
            let work = move || {
                let _kept = (reservation, temporaries);
                Ok(hosted.lock().run(&launch, &instance.kernels)?)
            };
            job.run(task.clone(), OnHost { pool, work });
            return Ok(());
        }
        accepted(&launch);
        job.run(
            task.clone(),
            GraphLaunch { gpu: self.clone(), reservation, instance, temporaries, launch },
        );
        Ok(())
    }
}

struct GraphLaunch {
    gpu: Arc<Gpu>,
    reservation: Reservation,
    instance: Arc<Instance>,
    temporaries: Option<Arc<DeviceMemory>>,
    launch: Launch,
}

impl Work for GraphLaunch {
    fn pool(&self) -> &Arc<ThreadPool> {
        &self.gpu.service
    }

    fn can_queue_behind(&self, ticket: &Ticket) -> bool {
        Arc::ptr_eq(&ticket.gpu, &self.gpu)
            && (ticket.lane == self.reservation.lane.index
                || self.gpu.lanes[ticket.lane].mark(ticket.sequence, &self.gpu.scope))
    }

    fn start(self, job: Job, task: Arc<Task>) {
        Lane::launch(self, job, task);
    }
}
