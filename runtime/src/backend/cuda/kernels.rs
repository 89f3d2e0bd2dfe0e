//! A group's kernels, loaded on one GPU.

#![expect(unsafe_code, reason = "launches the kernel that describes a fault")]

use once_cell::sync::OnceCell;
use warpweft_device::abi::{Fault, KernelFacts};

use super::card::Card;
use super::driver::{self, Function, Module};
use super::partition::Scope;
use crate::error::{Error, Panic, Result};
use crate::group::{Code, Group, Image};
use crate::log::log;
use crate::plan::model::{self, Compiled, Feature};

const OUT_OF_STACK: &str =
    "recursion has used up a thread's stack: give the group more with `#[stack(BYTES)]`";

pub struct Kernels {
    group: &'static Group,
    image: &'static Image,
    /// In the order of their arms.
    loaded: Vec<(Function, Compiled)>,
    pub clear: Function,
    pub stamp: Function,
    pub finish: Function,
    prints: bool,
    describe: OnceCell<(Module, Function)>,
    _module: Module,
    pub scope: Scope,
}

/// The kernel that decides a WHILE node, which is the same for every group.
pub struct Condition {
    pub function: Function,
    _module: Module,
    /// Last, since the module was loaded in it.
    _scope: Scope,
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
        let _current = scope.enter()?;
        let module = load(scope.card, &image.code)?;
        let load = |facts: &'static KernelFacts| {
            let function = module.kernel(facts.entry)?;
            // Only the assembler knows how much the kernel spills.
            if facts.stack_bytes > 0 {
                scope.card.context.reserve_stack(facts.stack_bytes + function.frame_bytes()?)?;
            }
            let most_shared_bytes = function.allow_shared_memory(scope.card.shared_bytes)?;
            let occupancy = match facts.shared_bytes as usize <= most_shared_bytes {
                true => function.blocks_per_multiprocessor(facts.threads, facts.shared_bytes)?,
                false => 0,
            };
            Ok((function, Compiled { facts, occupancy, most_shared_bytes }))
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

    pub fn load_condition(&self) -> Result<Condition> {
        let _current = self.scope.enter()?;
        let _module = load(self.scope.card, &self.image.condition)?;
        Ok(Condition {
            function: _module.kernel("warpweft_condition")?,
            _module,
            _scope: self.scope.clone(),
        })
    }

    fn loaded(&self, arm: usize) -> Option<(Function, Compiled)> {
        let position = self.loaded.binary_search_by_key(&arm, |(_, kernel)| kernel.facts.arm);
        Some(self.loaded[position.ok()?])
    }

    /// One that the planner has been told of.
    pub fn function(&self, kernel: Compiled) -> Function {
        self.loaded(kernel.facts.arm).expect("it came from here").0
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

impl model::Kernels for Kernels {
    fn arm(&self, arm: usize) -> Option<Compiled> {
        Some(self.loaded(arm)?.1)
    }

    fn occupancy(&self, arm: usize, threads: u32, shared_bytes: u32) -> usize {
        let _current = self.scope.enter();
        let blocks = |(function, _): (Function, _)| {
            function.blocks_per_multiprocessor(threads, shared_bytes).ok()
        };
        self.loaded(arm).and_then(blocks).unwrap_or_default()
    }
}

#[test]
fn a_module_names_the_target_that_it_is_compiled_for() {
    let built = ".version 8.1\n.target sm_90\n.address_size 64\n";
    assert_eq!(for_own_target(built, 90), built);
    assert_eq!(for_own_target(built, 121), ".version 8.8\n.target sm_121\n.address_size 64\n");
}
