//! Finding and choosing devices.

use std::fmt::{self, Display};
use std::sync::{Arc, LazyLock, OnceLock};

use crate::cpu::Cpu;
use crate::cuda::{self, Gpu};
use crate::job::Job;
use crate::launch::Launch;
use crate::log::{self, log};
use crate::memory::Place;
use crate::task::Task;
use crate::{Error, Explanation, Plan, Result};

const FILTER: &str = "WARPWEFT_DEVICE";

/// The CPU or a GPU. Clones are the same device.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    properties: Properties,
    /// Started by the first queue, so that listing devices creates no context and no thread.
    engine: OnceLock<Result<Engine>>,
}

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's processor.
    Cpu,
    /// An NVIDIA GPU.
    Gpu,
}

/// What a device is and has.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Properties {
    /// The name that its maker gives it.
    pub name: String,
    /// CPU or GPU.
    pub kind: DeviceKind,
    /// Its number among the devices of its kind, as in `gpu:1`.
    pub index: usize,
    /// Its memory, in bytes.
    pub memory: u64,
    /// A GPU's multiprocessors, or the CPU's threads.
    pub multiprocessors: usize,
}

static CPU: LazyLock<Device> = LazyLock::new(|| Device::new(Cpu::properties()));
static GPUS: LazyLock<Result<Vec<Device>, String>> = LazyLock::new(|| {
    let found = cuda::discover().inspect_err(|reason| log!(INFO, "no GPU: {reason}"))?;
    Ok(found.into_iter().map(Device::new).collect())
});

impl Device {
    fn new(properties: Properties) -> Self {
        log!(INFO, "found {properties:?}");
        Self(Arc::new(Inner { properties, engine: OnceLock::new() }))
    }

    /// Every device that `WARPWEFT_DEVICE` allows, in its order. Without it: the GPUs, largest
    /// first, then the CPU.
    pub fn all() -> Result<Vec<Self>> {
        log::check_setting()?;
        let filter = log::setting(FILTER).unwrap_or("gpu,cpu".into());
        let mut devices: Vec<Self> = Vec::new();
        for term in filter.split(',') {
            let matching = Self::matching(term).ok_or_else(|| Self::bad_filter(&filter))?;
            let new: Vec<_> = matching.into_iter().filter(|device| !devices.contains(device)).collect();
            devices.extend(new);
        }
        Ok(devices)
    }

    /// The devices that one term of the filter names, or `None` if it is not valid.
    fn matching(term: &str) -> Option<Vec<Self>> {
        let (kind, index) = term.split_once(':').map_or((term, None), |(kind, index)| (kind, Some(index)));
        let mut devices = match kind.trim() {
            "cpu" => vec![CPU.clone()],
            "gpu" => GPUS.clone().unwrap_or_default(),
            _ => return None,
        };
        devices.sort_by_key(|device| std::cmp::Reverse(device.properties().multiprocessors));
        let Some(index) = index else { return Some(devices) };
        let index: usize = index.trim().parse().ok()?;
        Some(vec![devices.into_iter().find(|device| device.properties().index == index)?])
    }

    fn bad_filter(value: &str) -> Error {
        let numbered: String = GPUS.iter().flatten().map(|gpu| format!(", `gpu:{}`", gpu.properties().index)).collect();
        let absent = GPUS.as_ref().err().map(|reason| format!(" (there is no GPU: {reason})")).unwrap_or_default();
        Error::BadSetting { variable: FILTER, value: value.into(), expected: format!("a list of `cpu`, `gpu`{numbered}{absent}") }
    }

    /// The first of [`all`](Self::all): the largest GPU, or the CPU where there is none.
    pub fn best() -> Result<Self> {
        Self::choose("device", |_| Some(0))
    }

    /// The CPU, unless `WARPWEFT_DEVICE` leaves it out.
    pub fn cpu() -> Result<Self> {
        Self::choose("CPU", |device| (device.properties().kind == DeviceKind::Cpu).then_some(0))
    }

    /// The first GPU of [`all`](Self::all), or an error that says why there is none.
    pub fn gpu() -> Result<Self> {
        Self::choose("GPU", |device| (device.properties().kind == DeviceKind::Gpu).then_some(0))
    }

    fn choose<S: Ord>(wanted: &str, mut score: impl FnMut(&Self) -> Option<S>) -> Result<Self> {
        let scored = Self::all()?.into_iter().filter_map(|device| Some((score(&device)?, device)));
        let Some((_, device)) = scored.min_by(|(first, _), (second, _)| second.cmp(first)) else {
            let filter = log::setting(FILTER);
            let looked_for_gpus = wanted != "CPU" && filter.as_ref().is_none_or(|filter| filter.contains("gpu"));
            let absent = looked_for_gpus.then(|| GPUS.as_ref().err()).flatten().map(|reason| format!(": {reason}"));
            let filter = filter.map(|filter| format!(" with {FILTER}={filter}"));
            return Err(Error::NoDevice(format!("no {wanted} found{}{}", filter.unwrap_or_default(), absent.unwrap_or_default())));
        };
        log!(INFO, "selected {device} as the {wanted}");
        Ok(device)
    }

    /// What the device is and has.
    pub fn properties(&self) -> &Properties {
        &self.0.properties
    }

    pub(crate) fn engine(&self) -> Result<Engine> {
        let Properties { kind, index, multiprocessors, .. } = *self.properties();
        let start = || match kind {
            DeviceKind::Cpu => Cpu::new(multiprocessors).map(Engine::Cpu),
            DeviceKind::Gpu => Gpu::new(index).map(Engine::Gpu),
        };
        self.0.engine.get_or_init(start).clone()
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Display for Device {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.pad(&self.properties().name)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.properties().fmt(to)
    }
}

/// The seam between the runtime and its two back ends.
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

    /// Does all that can fail, then calls `accepted`, then lets `job` start `task`.
    pub fn submit(&self, launch: Launch, plan: Option<Plan>, job: Job, task: &Arc<Task>, accepted: impl FnOnce(&Launch)) -> Result<()> {
        match self {
            Self::Cpu(cpu) => cpu.submit(launch, plan, job, task, accepted),
            Self::Gpu(gpu) => gpu.submit(launch, plan, job, task, accepted),
        }
    }

    pub fn explain(&self, launch: &Launch, plan: Option<Plan>) -> Result<Explanation> {
        match self {
            Self::Cpu(cpu) => cpu.explain(launch, plan),
            Self::Gpu(gpu) => gpu.explain(launch, plan),
        }
    }
}
