//! The passes, and their order.

pub(super) mod address_spaces;
mod atomic_aggregation;
mod atomic_checks;
mod check_merging;
mod fault_polling;
mod index_narrowing;
mod load_batching;
mod load_hoisting;
mod load_sinking;
mod loop_peeling;
pub(super) mod note_lowering;
mod panics;
mod programmatic_launch;
mod register_limit;
mod remainder;
mod speculation;
mod stack_checks;
mod store_staging;
mod subnormal_atomics;
mod uniformity;
mod unpacking;

use anyhow::{Context, Result, ensure};
use warpweft_device::abi::{Entry, KernelFacts, KernelKind};

use super::analysis::is_open_ended;
use super::ir::Function;
use super::library::Library;
use super::settings::{Optimisation, Settings};
use super::verify::{verify, verify_finished};
pub use panics::Deferred;
pub use stack_checks::recursive;

/// What a kernel that calls through pointers gets unless it asks. Formatting would take them all.
const REGISTERS_WITH_POINTER_CALLS: u32 = 64;

/// Runs passes over one function.
struct Pipeline<'a> {
    function: &'a mut Function,
    settings: &'a Settings,
}

impl<'a> Pipeline<'a> {
    /// Starts with the repairs that all code needs.
    fn start(function: &'a mut Function, settings: &'a Settings) -> Result<Self> {
        let mut pipeline = Self { function, settings };
        pipeline.run("parsing", |_| ())?;
        pipeline.run("remainder", remainder::make_exact)??;
        pipeline.run("unpacking", unpacking::shift_instead)?;
        Ok(pipeline)
    }

    fn run<T>(&mut self, name: &str, pass: impl FnOnce(&mut Function) -> T) -> Result<T> {
        let outcome = pass(self.function);
        if self.settings.verifies_each_pass {
            verify(self.function).with_context(|| self.blame(name))?;
        }
        Ok(outcome)
    }

    fn optimise<T: Default>(
        &mut self,
        which: Optimisation,
        pass: impl FnOnce(&mut Function) -> T,
    ) -> Result<T> {
        if self.settings.has(which) { self.run(which.text(), pass) } else { Ok(T::default()) }
    }

    fn finish(self) -> Result<()> {
        note_lowering::lower(self.function);
        verify_finished(self.function).with_context(|| self.blame("the passes"))
    }

    fn blame(&self, pass: &str) -> String {
        format!(
            "the PTX of `{}` is wrong after {pass}, which is a fault in Warpweft",
            self.function.signature.name
        )
    }
}

/// Fails unless `sample`, which holds one `%` on floats, shows that such code can be made exact.
pub fn check_remainder(mut sample: Function) -> Result<()> {
    ensure!(remainder::make_exact(&mut sample)? == 1, remainder::CHANGED);
    Ok(())
}

/// For a function that kernels call.
pub fn compile_callee(
    function: &mut Function,
    is_recursive: bool,
    settings: &Settings,
) -> Result<()> {
    let mut pipeline = Pipeline::start(function, settings)?;
    pipeline.run("atomic_checks", atomic_checks::check_in_callee)?;
    pipeline.run("fault_polling", fault_polling::poll_open_loops)?;
    pipeline.run("subnormal_atomics", subnormal_atomics::add_exactly)?;
    pipeline.run("panics", panics::lower_in_callee)?;
    if is_recursive {
        pipeline.run("stack_checks", stack_checks::check_on_entry)?;
    }
    pipeline.finish()
}

/// For a kernel of the device library's own. The one that describes a fault makes the `deferred` calls.
pub fn compile_support(
    kernel: &mut Function,
    deferred: Option<&Deferred>,
    library: &Library,
    settings: &Settings,
) -> Result<()> {
    let mut pipeline = Pipeline::start(kernel, settings)?;
    pipeline.optimise(Optimisation::AddressSpaces, address_spaces::infer)?;
    if let Some(deferred) = deferred {
        pipeline.run("panics", |kernel| deferred.write_replay(kernel))?;
        pipeline.run("stack_checks", |kernel| stack_checks::bound(kernel, 0, library))?;
    }
    pipeline.finish()
}

/// For a kernel of a group.
pub fn compile_kernel(
    kernel: &mut Function,
    entry: &Entry,
    library: &Library,
    deferred: &mut Deferred,
    settings: &Settings,
) -> Result<KernelFacts<String>> {
    use Optimisation::*;
    let (kind, threads) = (entry.kind(), entry.threads);
    // With few warps on a multiprocessor, even a team's short loop is worth batching.
    let is_resident = matches!(kind, KernelKind::Resident(_));
    // A resident thread with one item has twice the registers for it.
    let registers_per_item = if kind == KernelKind::Resident(1) { 128 } else { 64 };
    // A bundle's large block is alone on its multiprocessor, and has registers to spare.
    let most_sunk = if kind == KernelKind::Bundle { 32 } else { 12 };

    let mut pipeline = Pipeline::start(kernel, settings)?;
    let may_spin = fault_polling::may_spin(pipeline.function, library);
    let needs_dry_runs =
        pipeline.run("fault_polling", |kernel| fault_polling::answer_questions(kernel, library))?;
    let mixes_atomics = pipeline.run("atomic_checks", |kernel| {
        atomic_checks::check_in_kernel(kernel, kind == KernelKind::Stage, library)
    })?;
    pipeline.optimise(AddressSpaces, address_spaces::infer)?;
    pipeline.run("panics", |kernel| deferred.lower(kernel, library))?;
    ensure!(
        !uniformity::has_divergent_collective(pipeline.function, library),
        "in `{}`, threads would disagree on whether to go on, since each reads its own clock or multiprocessor: read it in a phase or a `single_task`",
        pipeline.function.signature.name
    );
    let open_ended = is_open_ended(pipeline.function);
    let aggregates_atomics =
        pipeline.optimise(AtomicAggregation, atomic_aggregation::combine_in_blocks)?;
    pipeline.optimise(StoreStaging, |kernel| store_staging::make_room(kernel, threads, library))?;
    pipeline
        .optimise(LoadHoisting, |kernel| load_hoisting::start_loads_early(kernel, !is_resident))?;
    pipeline.optimise(LoadBatching, |kernel| {
        load_batching::batch_loads(kernel, registers_per_item, is_resident)
    })?;
    let kept =
        pipeline.optimise(LoopPeeling, |kernel| loop_peeling::keep_invariants(kernel, threads))?;
    // After those, which would leave a loop alone if it looked for a fault.
    pipeline.run("fault_polling", fault_polling::poll_open_loops)?;
    pipeline.run("panics", panics::resolve_frames)?;
    pipeline.optimise(IndexNarrowing, index_narrowing::narrow_indices)?;
    pipeline.optimise(CheckMerging, check_merging::merge_checks)?;
    pipeline.run("register_limit", register_limit::answer_questions)?;
    pipeline.optimise(LoadSinking, |kernel| load_sinking::load_late(kernel, most_sunk))?;
    let is_late = settings.has(ProgrammaticLaunch);
    pipeline.run(ProgrammaticLaunch.text(), |kernel| {
        programmatic_launch::place_waits(kernel, is_late)
    })?;
    pipeline.run("subnormal_atomics", subnormal_atomics::add_exactly)?;
    let stack_bytes = pipeline
        .run("stack_checks", |kernel| stack_checks::bound(kernel, entry.stack_bytes, library))?;
    register_limit::bound(
        pipeline.function,
        threads,
        stack_bytes.map(|_| REGISTERS_WITH_POINTER_CALLS),
    );
    pipeline.finish()?;
    Ok(KernelFacts {
        arm: entry.arm as usize,
        entry: kernel.signature.name.clone(),
        threads,
        words: entry.words as usize,
        layout: entry.layout,
        parameter_bytes: kernel.signature.parameters.iter().map(|it| it.bytes() as usize).sum(),
        shared_bytes: kept.shared_bytes,
        kept_bytes: kept.bytes_per_thread,
        stack_bytes: stack_bytes.unwrap_or_default() as usize,
        open_ended,
        aggregates_atomics,
        mixes_atomics,
        may_spin,
        needs_dry_runs,
    })
}
