//! Passes over the PTX that LLVM wrote, for what Rust cannot say.
//!
//! The device library leaves notes in the PTX, as instructions that no GPU has:
//!
//! | Note | Meaning | Pass |
//! |---|---|---|
//! | `warpweft.entry GROUP, ID, LABEL, ARM, THREADS, TURNS, WORDS, LAYOUT` | whose kernel this is and which, its largest block, the items that a thread holds, the size of its arguments, and a hash of its types' sizes | here |
//! | `warpweft.tally TO, FROM, BYTES`, `warpweft.tallied [TO]` | between them, only atomics use that memory | `tally` |
//! | `warpweft.staging TO, BYTES` | the warp's shared memory for storing elements of that size, or -1 | `staging` |
//! | `warpweft.parameter TO` | a pointer to the kernel's parameter | `spaces` |
//! | `warpweft.global TO, FROM` | a pointer to global memory | `spaces` |
//! | `warpweft.constant TO, FROM, BYTES` | the same, of that size and unwritten during the launch | `spaces` |
//! | `warpweft.shared TO` | a pointer to the block's dynamic shared memory | `spaces` |
//! | `warpweft.dealt` | the enclosing loop makes few trips, since a team shares it | `batch` |
//! | `warpweft.unless_idle.BARRIER` | a barrier that is needed only after an access to memory | `barriers` |
//! | `warpweft.frame`, `warpweft.item` | where a panic is recorded, and its work-item | `faults` |
//! | `warpweft.recall`, `warpweft.replay` | read those back; make a deferred call | `faults` |
//! | `warpweft.follows` | the kernel is a stage, which may have a predecessor | `follow` |
//! | `warpweft.awaits COUNTER`, `warpweft.waits` | in a bundle, what stands for the predecessor; where it must have ended | `follow` |
//! | `warpweft.truncate.TYPE` | a float is truncated, and not as part of `%` | `repairs` |
//! | `warpweft.registers COUNT` | how many a thread should have | here |
//! | `warpweft.trip` | the enclosing loop is a group's | `hoist` |

mod barriers;
mod batch;
mod calls;
mod clocks;
mod early;
mod faults;
mod follow;
mod function;
mod hoist;
mod instruction;
mod late;
mod lines;
mod loops;
mod module;
mod repairs;
mod spaces;
mod staging;
mod straight;
mod tally;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};

use faults::Deferred;
use function::Function;
use hoist::Hoisted;
pub use lines::Source;
use module::Module;

const SUPPORT: [&str; 3] = ["warpweft_stamp", "warpweft_finish", "warpweft_clear"];
const CONDITION: &str = "warpweft_condition";
const REGISTERS: &str = "warpweft.registers";
const DESCRIBE: &str = "warpweft_describe";

/// The PTX of one group.
pub struct Image {
    pub id: u32,
    pub symbol: String,
    pub code: Code,
    /// Apart, since a driver without WHILE nodes cannot load it.
    pub condition: Code,
    /// Loaded only after a fault, so that formatting code costs a healthy program nothing.
    pub describe: String,
    pub kernels: Vec<KernelFacts>,
}

/// One module, for each of the two targets.
pub struct Code {
    pub sm_70: String,
    pub sm_90: String,
}

impl Code {
    fn new(ptx: &str) -> Self {
        let older = ptx.lines().filter(|line| !line.contains("griddepcontrol."));
        Self {
            sm_70: older.flat_map(|line| [line, "\n"]).collect(),
            sm_90: ptx.replacen(".target sm_70", ".target sm_90", 1),
        }
    }
}

/// What the runtime needs to know about a kernel. It prints as the runtime's type of that name.
#[derive(Debug)]
#[expect(dead_code, reason = "the fields are printed")]
pub struct KernelFacts {
    pub arm: u32,
    pub entry: String,
    /// Its largest block.
    pub threads: u32,
    /// The size of its group's arguments.
    pub words: u32,
    pub layout: u32,
    pub parameter_bytes: u32,
    /// The dynamic shared memory that it must be launched with.
    pub shared_bytes: u32,
    /// How many bytes of constant data a thread keeps on the chip from one trip to the next.
    pub kept_bytes: u32,
    /// The stack that a thread needs, if the driver cannot tell.
    pub stack_bytes: u32,
    /// Whether an item may work for longer than its data suggests.
    pub open_ended: bool,
}

/// A kernel, with what its entry note says.
struct Entry {
    function: Function,
    /// The group's name and the instance's number.
    symbol: String,
    label: String,
    words: u32,
    layout: u32,
    arm: u32,
    threads: u32,
    turns: u32,
}

/// Without `sources`, the images have no line information.
pub fn split_by_group(ptx: &str, sources: &[Source]) -> Result<Vec<Image>> {
    let dynamic = format!(".extern .shared .align 16 .b8 {}[];", spaces::DYNAMIC);
    let ptx = faults::lower_recall(&lines::attribute(ptx, sources));
    let mut module =
        Module::parse(&[faults::DECLARATIONS, repairs::DECLARATIONS, &dynamic, &ptx].join("\n"));
    module.rewrite_functions(repairs::may_need, repairs::repair)?;
    let mut groups: BTreeMap<u32, Vec<Entry>> = BTreeMap::new();
    let (mut support, mut condition) = (Vec::new(), Vec::new());
    for name in module.entries() {
        let mut function = Function::parse(&name, module.definition(&name)?)?;
        match function.take_note("warpweft.entry").as_deref() {
            Some([group, id, label, arm, threads, turns, words, layout]) => {
                let id = id.parse()?;
                groups.entry(id).or_default().push(Entry {
                    function,
                    symbol: format!("{group}_{id:08x}"),
                    label: label.clone(),
                    words: words.parse()?,
                    layout: layout.parse()?,
                    arm: arm.parse()?,
                    threads: threads.parse()?,
                    turns: turns.parse()?,
                });
            }
            _ if name == CONDITION || SUPPORT.contains(&name.as_str()) => {
                spaces::resolve(&mut function);
                if name == CONDITION { &mut condition } else { &mut support }
                    .push(function.to_string());
            }
            _ => {}
        }
    }
    let files = lines::table(sources);
    let images = groups.into_iter().map(|(id, mut entries)| {
        let (mut deferred, mut texts, mut facts) =
            (Deferred::default(), support.clone(), Vec::new());
        entries.sort_by_key(|entry| entry.arm);
        let (symbol, mut names) = (entries[0].symbol.clone(), HashSet::new());
        for mut entry in entries {
            // One group may be called by way of several others.
            let name = format!("{}_{}", entry.symbol, entry.label);
            let is_new = names.insert(name.clone());
            entry.function.rename(if is_new { name } else { format!("{name}_{}", entry.arm) });
            facts.push(run_passes(&mut entry, &module, &mut deferred)?);
            texts.push(entry.function.to_string());
        }
        let mut describe = Function::parse(DESCRIBE, module.definition(DESCRIBE)?)?;
        deferred
            .write_replay(&mut describe, &module)
            .context("the device library has no replay note")?;
        let whole = |kernels: &[String]| module.with_dependencies(kernels) + &files;
        Ok(Image {
            id,
            symbol,
            code: Code::new(&whole(&texts)),
            condition: Code::new(&whole(&condition)),
            describe: whole(&[describe.to_string()]),
            kernels: facts,
        })
    });
    images.collect()
}

fn run_passes(entry: &mut Entry, module: &Module, deferred: &mut Deferred) -> Result<KernelFacts> {
    let Entry { function: ref mut kernel, arm, threads, turns, words, layout, .. } = *entry;
    let notes = kernel.instructions().filter(|note| note.opcode == REGISTERS);
    let registers = notes.filter_map(|note| note.operands[0].parse().ok()).max();
    kernel.take_note(REGISTERS);
    repairs::repair(kernel);
    deferred.rewrite_calls(kernel, module);
    staging::make_room(kernel, threads);
    spaces::resolve(kernel);
    barriers::drop_idle(kernel);
    ensure!(
        threads == 1 || !clocks::decide_a_barrier(kernel, module),
        "in `{}`, threads would disagree on whether to go on, since each reads its own clock or multiprocessor: read it in a phase or a `single_task`",
        kernel.name
    );
    let open_ended = loops::has_open_ended(kernel);
    tally::combine_in_blocks(kernel);
    // With few warps on a multiprocessor, even a short loop is worth batching.
    if entry.label.starts_with("resident") {
        kernel.take_note(loops::DEALT);
    }
    early::start_loads_early(kernel);
    // A resident thread with one item has twice the registers for it.
    batch::batch_loads(kernel, if turns == 1 { 128 } else { 64 });
    let Hoisted { shared_bytes, kept_bytes } = hoist::hoist_invariants(kernel, threads);
    // A large block is alone on its multiprocessor, and has registers to spare.
    late::load_late(kernel, if threads == warpweft_device::abi::BUNDLE_THREADS { 32 } else { 12 });
    follow::follow_late(kernel);
    let stack = calls::hidden_stack(kernel, module);
    kernel.bound_threads(threads, registers.or(stack.map(|_| calls::REGISTERS)));
    let (entry, stack_bytes) = (kernel.name.clone(), stack.unwrap_or_default());
    Ok(KernelFacts {
        arm,
        entry,
        threads,
        words,
        layout,
        parameter_bytes: kernel.parameter_bytes().context("a kernel has no parameter")?,
        shared_bytes,
        kept_bytes,
        stack_bytes,
        open_ended,
    })
}
