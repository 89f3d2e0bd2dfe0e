//! A group's kernels, loaded on one GPU.

#![expect(unsafe_code, reason = "launches the kernel that describes a fault")]

use warpweft_device::abi::{Fault, Header};

use super::driver::{self, Function, Module};
use super::partition::Scope;
use crate::group::{Group, Image, KernelFacts};
use crate::{Error, Panic, Result};

pub struct Kernels {
    group: &'static Group,
    image: &'static Image,
    /// In the order of their arms.
    loaded: Vec<Loaded>,
    pub condition: Function,
    pub clear: Function,
    pub stamp: Function,
    pub finish: Function,
    prints: bool,
    describe: std::sync::OnceLock<Result<(Module, Function)>>,
    _module: Module,
    scope: Scope,
}

#[derive(Clone, Copy)]
pub struct Loaded {
    pub function: Function,
    pub facts: &'static KernelFacts,
    /// How many of its largest blocks fit on a multiprocessor.
    pub occupancy: usize,
    pub most_shared_bytes: usize,
    /// How many words its parameter has after the header.
    pub words: usize,
}

impl Kernels {
    pub fn load(scope: &Scope, group: &'static Group) -> Result<Self> {
        let missing = |reason| Error::NoGpuCode { group: group.schedule.name, reason };
        let image = group.image.as_ref().map_err(|reason| missing(reason))?;
        let stack_bytes = image.kernels.iter().map(|facts| facts.stack_bytes).max();
        scope.card.context.reserve_stack(stack_bytes.unwrap_or_default())?;
        let _current = scope.enter()?;
        let module = Module::load(if scope.card.is_hopper { image.sm_90 } else { image.sm_70 })?;
        let load = |facts: &'static KernelFacts| {
            let function = module.kernel(facts.entry)?;
            let most_shared_bytes = function.allow_shared_memory(scope.card.shared_bytes)?;
            let occupancy = match facts.shared_bytes as usize <= most_shared_bytes {
                true => function.blocks_per_multiprocessor(facts.threads, facts.shared_bytes)?,
                false => 0,
            };
            let words = (function.parameter_bytes()? - size_of::<Header>()) / 8;
            Ok(Loaded { function, facts, occupancy, most_shared_bytes, words })
        };
        Ok(Self {
            group,
            image,
            loaded: image.kernels.iter().map(load).collect::<Result<_>>()?,
            clear: module.kernel("warpweft_clear")?,
            stamp: module.kernel("warpweft_stamp")?,
            condition: module.kernel("warpweft_condition")?,
            finish: module.kernel("warpweft_finish")?,
            prints: image.sm_70.contains("vprintf"),
            describe: std::sync::OnceLock::new(),
            _module: module,
            scope: scope.clone(),
        })
    }

    /// The kernel of an arm, which a stage that makes calls lacks.
    pub fn arm(&self, arm: usize) -> Option<Loaded> {
        let position = self.loaded.binary_search_by_key(&arm, |loaded| loaded.facts.arm);
        position.ok().map(|position| self.loaded[position])
    }

    pub fn bundle(&self) -> Option<Loaded> {
        self.arm(self.group.bundle_arm?).filter(|bundle| bundle.occupancy > 0)
    }

    /// Writes out what finished kernels have traced and printed. The driver does the latter when a
    /// stream is waited for.
    pub fn flush(&self) {
        self.scope.card.stamps().ok().flatten().inspect(|stamps| stamps.drain());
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
