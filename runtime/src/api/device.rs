//! Finding and choosing devices.

use std::fmt::{self, Display};
use std::sync::{Arc, LazyLock};

use once_cell::sync::OnceCell;

use crate::backend::{Adapter, cpu, cuda};
use crate::error::{Error, NotFound, Refusal, Result};
use crate::launch::trace;
use crate::log::{self, log};
use crate::properties::{DeviceKind, Properties};
use crate::submit::Backend;

const FILTER: &str = "WARPWEFT_DEVICE";

/// The CPU or a GPU. Clones are the same device.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    adapter: Box<dyn Adapter>,
    /// Started by the first queue, so that listing devices creates no context and no thread.
    backend: OnceCell<Arc<dyn Backend>>,
}

static CPU: LazyLock<Device> = LazyLock::new(|| Device::new(cpu::discover()));
static GPUS: LazyLock<Result<Vec<Device>, String>> = LazyLock::new(|| {
    let found = cuda::discover().inspect_err(|reason| log!(INFO, "no GPU: {reason}"))?;
    Ok(found.into_iter().map(Device::new).collect())
});

impl Device {
    fn new(adapter: Box<dyn Adapter>) -> Self {
        log!(INFO, "found {:?}", adapter.properties());
        Self(Arc::new(Inner { adapter, backend: OnceCell::new() }))
    }

    /// Every device that `WARPWEFT_DEVICE` allows, in its order. Without it: the GPUs, largest
    /// first, then the CPU.
    pub fn all() -> Result<Vec<Self>> {
        log::check_setting()?;
        trace::check_setting()?;
        cuda::check_setting()?;
        let filter = log::setting(FILTER).unwrap_or("gpu,cpu".into());
        let mut devices: Vec<Self> = Vec::new();
        for term in filter.split(',') {
            let matching = Self::matching(term).ok_or_else(|| Self::bad_filter(&filter))?;
            let new: Vec<_> =
                matching.into_iter().filter(|device| !devices.contains(device)).collect();
            devices.extend(new);
        }
        Ok(devices)
    }

    /// The devices that one term of the filter names, or `None` if it is not valid.
    fn matching(term: &str) -> Option<Vec<Self>> {
        let (kind, index) =
            term.split_once(':').map_or((term, None), |(kind, index)| (kind, Some(index)));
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
        let numbered: String = GPUS
            .iter()
            .flatten()
            .map(|gpu| format!(", `gpu:{}`", gpu.properties().index))
            .collect();
        let absent = GPUS
            .as_ref()
            .err()
            .map(|reason| format!(" (there is no GPU: {reason})"))
            .unwrap_or_default();
        Error::BadSetting {
            variable: FILTER,
            value: value.into(),
            expected: format!("a list of `cpu`, `gpu`{numbered}{absent}"),
        }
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

    /// An accelerator other than a GPU, such as an FPGA. Warpweft drives none, so this is always
    /// [`Error::NoDevice`].
    pub fn accelerator() -> Result<Self> {
        Err(NotFound {
            wanted: "accelerator",
            filter: None,
            reason: Some("Warpweft runs on NVIDIA GPUs and on the CPU".into()),
        }
        .into())
    }

    /// The device of [`all`](Self::all) that scores highest, and the first of those. `None` rules
    /// a device out.
    pub fn select<S: Ord>(score: impl FnMut(&Self) -> Option<S>) -> Result<Self> {
        Self::choose("device that the selector accepts", score)
    }

    fn choose<S: Ord>(
        wanted: &'static str,
        mut score: impl FnMut(&Self) -> Option<S>,
    ) -> Result<Self> {
        let scored = Self::all()?.into_iter().filter_map(|device| Some((score(&device)?, device)));
        let Some((_, device)) = scored.min_by(|(first, _), (second, _)| second.cmp(first)) else {
            let filter = log::setting(FILTER);
            let looked_for_gpus =
                wanted != "CPU" && filter.as_ref().is_none_or(|filter| filter.contains("gpu"));
            let reason = looked_for_gpus.then(|| GPUS.as_ref().err().cloned()).flatten();
            return Err(NotFound { wanted, filter, reason }.into());
        };
        log!(INFO, "selected {device} as the {wanted}");
        Ok(device)
    }

    /// What the device is and has.
    pub fn properties(&self) -> &Properties {
        self.0.adapter.properties()
    }

    /// The bytes that buffers, temporaries and cached graphs now take in the device's memory, which
    /// its sub-devices share. It is zero before the device has had a queue.
    pub fn memory_in_use(&self) -> u64 {
        self.0.backend.get().map_or(0, |backend| backend.memory_in_use() as u64)
    }

    /// Frees the cached graphs and the memory that is kept for temporaries. A GPU first finishes
    /// what it is running. This happens by itself when an allocation would fail.
    pub fn trim(&self) {
        self.0.backend.get().inspect(|backend| backend.trim());
    }

    /// Divides the device into `parts` equal sub-devices, which share its memory but no
    /// multiprocessor or thread. A GPU is divided in steps of a few multiprocessors, and the rest
    /// stay unused. A sub-device can be divided again.
    pub fn partition(&self, parts: usize) -> Result<Vec<Self>> {
        let whole = self.properties();
        let refusal = |reason: String| {
            Error::from(Refusal::Partition { device: self.to_string(), parts, reason })
        };
        if !(1..=whole.multiprocessors).contains(&parts) {
            return Err(refusal(format!("it has {} multiprocessors", whole.multiprocessors)));
        }
        let name = |number: usize| format!("{}, part {} of {parts}", whole.name, number + 1);
        let pieces = self.0.adapter.divide((0..parts).map(name).collect());
        Ok(pieces.map_err(|error| refusal(error.to_string()))?.into_iter().map(Self::new).collect())
    }

    /// Calls `work` with a GPU's CUDA context current, as another library may need for its set-up.
    pub fn in_context<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let _current = self.0.adapter.enter()?;
        Ok(work())
    }

    pub(crate) fn backend(&self) -> Result<&Arc<dyn Backend>> {
        self.0.backend.get_or_try_init(|| self.0.adapter.start())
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
