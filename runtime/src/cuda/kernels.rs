//! A group's kernels, loaded on one GPU.

#![expect(unsafe_code, reason = "launches the kernel that describes a fault")]

use warpweft_device::abi::Fault;

use super::driver::{self, Function, Module};
use super::partition::Scope;
use crate::group::{Group, Image, KernelFacts};
use crate::{Error, Panic, Result};

pub struct Kernels {
    group: &'static Group,
    image: &'static Image,
    pub stages: Vec<Loaded>,
    /// In the order of the group's resident kernels.
    pub resident: Vec<Loaded>,
    pub condition: Function,
    pub finish: Function,
    prints: bool,
    describe: std::sync::OnceLock<Result<(Module, Function)>>,
    _module: Module,
    scope: Scope,
}

pub struct Loaded {
    pub function: Function,
    pub facts: &'static KernelFacts,
    /// How many of its largest blocks fit on a multiprocessor.
    pub occupancy: usize,
    pub most_shared_bytes: usize,
}

impl Kernels {
    pub fn load(scope: &Scope, group: &'static Group) -> Result<Self> {
        let missing = |reason| Error::NoGpuCode { group: group.schedule.name, reason };
        let image = group.image.as_ref().map_err(|reason| missing(reason))?;
        let stack_bytes = image.kernels.iter().map(|facts| facts.stack_bytes).max();
        scope.card.context.reserve_stack(stack_bytes.unwrap_or_default())?;
        let _current = scope.enter()?;
        let module = Module::load(if scope.card.is_hopper { image.sm_90 } else { image.sm_70 })?;
        let load = |arm: usize, threads: u32| {
            let facts = image
                .kernels
                .iter()
                .find(|facts| facts.arm == arm)
                .ok_or_else(|| missing("its PTX is stale: build again"))?;
            let function = module.kernel(facts.entry)?;
            let most_shared_bytes = function.allow_shared_memory(scope.card.shared_bytes)?;
            let occupancy = match facts.shared_bytes as usize <= most_shared_bytes {
                true => function.blocks_per_multiprocessor(threads, facts.shared_bytes)?,
                false => 0,
            };
            Ok(Loaded { function, facts, occupancy, most_shared_bytes })
        };
        let resident = group.resident.iter().flat_map(|resident| resident.kernels);
        Ok(Self {
            group,
            image,
            stages: group
                .kernels
                .iter()
                .enumerate()
                .map(|(stage, kernel)| load(stage, kernel.block().0))
                .collect::<Result<_>>()?,
            resident: resident
                .map(|kernel| load(kernel.arm, kernel.threads))
                .collect::<Result<_>>()?,
            condition: module.kernel("warpweft_condition")?,
            finish: module.kernel("warpweft_finish")?,
            prints: image.sm_70.contains("vprintf"),
            describe: std::sync::OnceLock::new(),
            _module: module,
            scope: scope.clone(),
        })
    }

    /// Makes the driver write out what finished kernels have printed, which it does when a stream is waited for.
    pub fn flush_printing(&self) {
        if self.prints {
            _ = self.scope.card.at_once(|_| Ok(()));
        }
    }

    /// The error for a panic that one of these kernels recorded.
    ///
    /// # Safety
    /// `fault` is in pinned memory, and is this thread's to change.
    pub unsafe fn describe(&self, fault: *mut Fault) -> Error {
        let replay = || {
            let _current = self.scope.enter()?;
            let load = || {
                Module::load(self.image.describe).and_then(|module| {
                    module.kernel("warpweft_describe").map(|kernel| (module, kernel))
                })
            };
            let (_, kernel) = self.describe.get_or_init(load).as_ref().map_err(Clone::clone)?;
            // SAFETY: the kernel takes such a fault, and was built from the same module.
            unsafe { kernel.run_alone(fault.expose_provenance()) }
        };
        // SAFETY: the caller vouches for the fault, and the replay has ended before the second read.
        let fault = unsafe {
            if fault.read_volatile().state >= Fault::DEFERRED
                && let Err(error) = replay()
            {
                return error;
            }
            fault.read_volatile()
        };
        Panic::new(
            self.group.schedule.name,
            driver::text(&fault.file),
            fault.line,
            fault.item,
            driver::text(&fault.message),
        )
        .into()
    }
}
