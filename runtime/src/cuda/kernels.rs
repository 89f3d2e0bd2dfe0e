//! A group's kernels, loaded on one GPU.

#![expect(unsafe_code, reason = "launches the kernel that describes a fault")]

use once_cell::sync::OnceCell;
use warpweft_device::abi::{Fault, Header, KernelFacts};

use super::Card;
use super::driver;
use super::driver::{Function, Module};
use super::features::Feature;
use super::partition::Scope;
use crate::group::{Code, Group, Image};
use crate::log::log;
use crate::{Error, Panic, Result};

const OUT_OF_STACK: &str =
    "recursion has used up a thread's stack: give the group more with `#[stack(BYTES)]`";

pub struct Kernels {
    group: &'static Group,
    image: &'static Image,
    /// In the order of their arms.
    loaded: Vec<Loaded>,
    pub clear: Function,
    pub stamp: Function,
    pub finish: Function,
    prints: bool,
    describe: OnceCell<(Module, Function)>,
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

/// The newest native code that the card runs and the driver loads, or else the PTX.
fn load(card: &Card, code: &Code) -> Result<Module> {
    let is_hopper = card.features.has(Feature::Sm90);
    let fitting = code.native.iter().filter(|(architecture, _)| {
        architecture / 10 == card.architecture / 10
            && *architecture <= card.architecture
            && (*architecture >= 90) == is_hopper
    });
    let native = fitting.max_by_key(|(architecture, _)| *architecture).and_then(|(_, cubin)| {
        Module::native(cubin, card.context)
            .inspect_err(|error| log!(WARN, "compiling PTX, since {error}"))
            .ok()
    });
    native.map_or_else(
        || {
            let ptx = if is_hopper { code.sm_90 } else { code.sm_70 };
            Module::compile(&for_own_target(ptx, card.architecture), card.context)
        },
        Ok,
    )
}

/// The module with a heading that names the GPU's own target. `%globaltimer` is unspecified in code
/// that the driver compiles for any other.
fn for_own_target(ptx: &str, architecture: usize) -> String {
    // The first version of PTX that has the target, or that the code needs.
    let version = match architecture {
        ..=90 => "8.1",
        100 | 101 | 120 => "8.7",
        103 | 121 => "8.8",
        110 => "9.0",
        _ => return ptx.into(),
    };
    let rest = ptx.splitn(3, '\n').last().unwrap_or_default();
    format!(".version {version}\n.target sm_{architecture}\n{rest}")
}

fn with_kernel(module: Module, name: &str) -> Result<(Module, Function)> {
    module.kernel(name).map(|kernel| (module, kernel))
}

impl Kernels {
    pub fn load(scope: &Scope, group: &'static Group) -> Result<Self> {
        let missing = |reason| Error::NoGpuCode { group: group.schedule.name, reason };
        let image = group.image.as_ref().map_err(|reason| missing(reason))?;
        let stack_bytes = image.kernels.iter().map(|facts| facts.stack_bytes).max();
        scope.card.context.reserve_stack(stack_bytes.unwrap_or_default())?;
        let _current = scope.enter()?;
        let module = load(scope.card, &image.code)?;
        let load = |facts: &'static KernelFacts| {
            let function = module.kernel(facts.entry)?;
            let most_shared_bytes = function.allow_shared_memory(scope.card.shared_bytes)?;
            let occupancy = match facts.shared_bytes as usize <= most_shared_bytes {
                true => function.blocks_per_multiprocessor(facts.threads, facts.shared_bytes)?,
                false => 0,
            };
            let words = (facts.parameter_bytes - size_of::<Header>()) / 8;
            Ok(Loaded { function, facts, occupancy, most_shared_bytes, words })
        };
        Ok(Self {
            group,
            image,
            loaded: image.kernels.iter().map(load).collect::<Result<_>>()?,
            clear: module.kernel("warpweft_clear")?,
            stamp: module.kernel("warpweft_stamp")?,
            finish: module.kernel("warpweft_finish")?,
            prints: image.code.sm_70.contains("vprintf"),
            describe: OnceCell::new(),
            _module: module,
            scope: scope.clone(),
        })
    }

    pub fn load_condition(&self) -> Result<(Module, Function)> {
        let _current = self.scope.enter()?;
        with_kernel(load(self.scope.card, &self.image.condition)?, "warpweft_condition")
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
                with_kernel(
                    Module::compile(self.image.describe, self.scope.card.context)?,
                    "warpweft_describe",
                )
            };
            let (_, kernel) = self.describe.get_or_try_init(load)?;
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
        let Group { schedule, file, .. } = self.group;
        let (file, line, message) = match fault.state {
            Fault::OUT_OF_STACK => {
                let steps = schedule.stages.iter().flat_map(|stage| stage.steps);
                (
                    (*file).into(),
                    steps.map(|step| step.line).min().unwrap_or(0),
                    OUT_OF_STACK.into(),
                )
            }
            _ => (driver::text(&fault.file), fault.line, driver::text(&fault.message)),
        };
        Panic::new(schedule.name, file, line, fault.item, message).into()
    }
}

#[test]
fn a_module_names_the_target_that_it_is_compiled_for() {
    let built = ".version 8.1\n.target sm_90\n.address_size 64\n";
    assert_eq!(for_own_target(built, 90), built);
    assert_eq!(for_own_target(built, 121), ".version 8.8\n.target sm_121\n.address_size 64\n");
}
