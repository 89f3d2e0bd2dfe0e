//! The GPU device.
//!
//! A submission goes to a *lane*, which is a stream: the one that holds the work it depends on, or
//! else an idle one. Each lane caches an *instance* of each group and size: a CUDA Graph with its
//! temporaries. The graph's last node writes a report to host memory, so the host learns of results
//! and faults by reading memory, and a submission is one driver call.

mod card;
mod driver;
mod graph;
mod instance;
mod kernels;
mod lane;
mod lanes;
mod planner;
mod waiting;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::ThreadPool;

use crate::group::Group;
use crate::job::{self, Job, Work};
use crate::launch::Launch;
use crate::log::log;
use crate::task::Task;
use crate::{DeviceKind, Error, Explanation, Plan, Properties, Result};
pub use card::{Card, DeviceMemory};
use driver::{Attribute, Context};
use instance::{Instance, Key};
use kernels::Kernels;
use lane::{Lane, Pending};
use lanes::{Lanes, Reservation};
pub use waiting::Ticket;

const OLDEST_ARCHITECTURE: usize = 7;

/// The usable GPUs, or why there are none.
pub fn discover() -> Result<Vec<Properties>, String> {
    let mut reason = "the driver reports no GPU".to_owned();
    let found = (0..driver::initialise()?).filter_map(|ordinal| describe(ordinal).map_err(|error| reason = error.to_string()).ok());
    let found: Vec<_> = found.collect();
    if found.is_empty() { Err(reason) } else { Ok(found) }
}

fn describe(index: usize) -> Result<Properties> {
    let device = driver::Device::get(index)?;
    let name = device.name()?;
    if device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? < OLDEST_ARCHITECTURE {
        return Err(Error::NoDevice(format!("the {name} is older than sm_70")));
    }
    if device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
        return Err(Error::NoDevice(format!("the driver offers no memory pools on the {name}")));
    }
    let multiprocessors = device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    Ok(Properties { name, kind: DeviceKind::Gpu, index, memory: device.memory()? as u64, multiprocessors })
}

pub struct Gpu {
    pub card: &'static Card,
    context: Context,
    multiprocessors: usize,
    can_cooperate: bool,
    service: Arc<ThreadPool>,
    lanes: Mutex<Lanes>,
    /// By the address of the group.
    kernels: Mutex<HashMap<usize, Arc<Kernels>>>,
    watcher: waiting::Watcher,
}

impl Gpu {
    pub fn new(ordinal: usize) -> Result<Arc<Self>> {
        let card = Card::open(ordinal)?;
        Ok(Arc::new(Self {
            card,
            context: card.context,
            multiprocessors: card.device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            can_cooperate: card.device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
            service: job::service()?.clone(),
            lanes: Mutex::default(),
            kernels: Mutex::default(),
            watcher: waiting::Watcher::default(),
        }))
    }

    fn kernels(&self, group: &'static Group) -> Result<Arc<Kernels>> {
        let key = std::ptr::from_ref(group).addr();
        if let Some(loaded) = self.kernels.lock().get(&key) {
            return Ok(loaded.clone());
        }
        let loaded = Arc::new(Kernels::load(self, group)?);
        Ok(self.kernels.lock().entry(key).or_insert(loaded).clone())
    }

    pub fn explain(&self, launch: &Launch, forced: Option<Plan>) -> Result<Explanation> {
        planner::Planner::new(self, &*self.kernels(launch.group)?, launch).explain(forced)
    }

    /// Calls `allocate`. If memory runs out, gives back what finished work and cached graphs hold,
    /// and calls it again.
    pub fn with_room<T>(&self, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
        match allocate() {
            Err(Error::OutOfMemory { bytes, place: "GPU" }) if bytes <= self.card.memory as u128 => {
                let tasks = self.lanes.lock().running();
                tasks.iter().for_each(|task| _ = task.wait());
                self.lanes.lock().forget_instances();
                allocate()
            }
            outcome => outcome,
        }
    }

    pub fn submit(self: &Arc<Self>, mut launch: Launch, forced: Option<Plan>, job: Job, task: &Arc<Task>, accepted: impl FnOnce(&Launch)) -> Result<()> {
        let key = Key::new(&launch, forced);
        let (reservation, cached) = self.lanes.lock().reserve(self, &job, task, &key)?;
        let instance = match cached {
            Some(instance) => instance,
            None => {
                let kernels = self.kernels(launch.group)?;
                let layout = planner::Planner::new(self, &kernels, &launch).choose(forced)?;
                log!(DEBUG, group = launch.name(), plan = %layout.plan(), "new graph");
                let built = Arc::new(self.with_room(|| Instance::new(self, &reservation.lane, &kernels, &launch, &layout))?);
                self.lanes.lock().remember(&reservation.lane, key, built.clone(), self.card.memory / 4);
                built
            }
        };
        launch.place_temporaries(instance.temporaries);
        accepted(&launch);
        job.run(task.clone(), GraphLaunch { gpu: self.clone(), reservation, instance, launch });
        Ok(())
    }
}

struct GraphLaunch {
    gpu: Arc<Gpu>,
    reservation: Reservation,
    instance: Arc<Instance>,
    launch: Launch,
}

impl Work for GraphLaunch {
    fn pool(&self) -> &Arc<ThreadPool> {
        &self.gpu.service
    }

    fn can_queue_behind(&self, ticket: &Ticket) -> bool {
        Arc::ptr_eq(&ticket.gpu, &self.gpu)
    }

    fn start(self, job: Job, task: Arc<Task>) {
        let Self { gpu, reservation, instance, launch } = self;
        let mut lanes = gpu.lanes.lock();
        while lanes.is_full(&reservation.lane) {
            drop(lanes);
            gpu.wait_until(&reservation.lane, || !gpu.lanes.lock().is_full(&reservation.lane));
            lanes = gpu.lanes.lock();
        }
        match lanes.launch(&gpu, &reservation.lane, &instance, &launch, &job) {
            Ok(sequence) => {
                task.launched(Ticket { gpu: gpu.clone(), lane: reservation.lane.clone(), sequence });
                lanes.push(Pending { sequence, task, job, instance, reservation });
                gpu.watcher.ensure_running(&gpu);
            }
            Err(error) => {
                drop(lanes);
                job.fail(task, error.into(), gpu.service.clone());
            }
        }
    }
}
