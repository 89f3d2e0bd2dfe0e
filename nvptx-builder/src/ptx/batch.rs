//! Issues the loads of several trips round a small loop together.
//!
//! A bounds check is a branch, and no load moves above a branch, so a checked gather waits for
//! memory once per element. This pass writes several trips as straight-line code on new registers,
//! with each load predicated on the trip having been reached. If a check fails, nothing has
//! changed yet, and the original loop runs from the same state and panics as it would have.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::function::{BlockId, Exit, Function, register_type};
use super::instruction::{Instruction, ptx, renamed};
use super::loops::{self, Loop};

const MOST_INSTRUCTIONS: usize = 48;
const MOST_TRIPS: u32 = 8;
/// What the loads of one batch may fill of a thread's registers.
const BATCH_BYTES: u32 = 160;

/// One trip round a loop that has a single path and no side effects.
struct Trip {
    parts: Vec<Part>,
    /// Where the loop goes when it ends normally.
    end: BlockId,
    /// Registers that a later trip reads, or that the code after the loop does.
    carried: BTreeSet<String>,
    results: BTreeSet<String>,
    loaded_bytes: u32,
}

enum Part {
    Code(Instruction),
    /// Leaves the loop if `predicate == when`: normally, or else to panic.
    Leave {
        predicate: String,
        when: bool,
        normally: bool,
    },
}

pub fn batch_loads(kernel: &mut Function) {
    let is_resident =
        kernel.instructions().any(|instruction| instruction.opcode == "warpweft.trip");
    for found in loops::innermost(loops::find(kernel)) {
        let Some(trip) = Trip::of(kernel, &found) else { continue };
        let trips = (BATCH_BYTES / trip.loaded_bytes).min(if is_resident { MOST_TRIPS } else { std::env::var("TRIPS").map_or(8, |v| v.parse().unwrap()) });
        if trips < 2 {
            continue;
        }
        let predecessors = kernel.predecessors();
        let entrances: Vec<_> = predecessors[found.header]
            .iter()
            .copied()
            .filter(|block| !found.blocks.contains(block))
            .collect();
        kernel.blocks[found.header].code.insert(0, ptx!(".pragma \"nounroll\""));
        let start = match (is_resident, entrances.as_slice()) {
            // A first batch outside any loop of its own is what `hoist` can keep across a group's
            // trips. Later ones are smaller, to leave it registers.
            (true, [entrance]) => {
                let later =
                    trip.write(kernel, found.header, Batch::default(), trips.div_ceil(2), None);
                let first = Batch::starting_at(kernel, &predecessors, *entrance, &trip.carried);
                trip.write(kernel, found.header, first, trips, Some(later))
            }
            _ => trip.write(kernel, found.header, Batch::default(), trips, None),
        };
        for entrance in entrances {
            kernel.blocks[entrance]
                .exit
                .retarget(|target| if target == found.header { start } else { target });
        }
    }
}

impl Trip {
    fn of(kernel: &Function, found: &Loop) -> Option<Self> {
        let code =
            || found.instructions(kernel).filter(|instruction| instruction.opcode != ".pragma");
        let is_harmless = |instruction: &Instruction| {
            instruction.guard.is_none() && (instruction.is_pure() || instruction.is_plain_load())
        };
        if code().count() > MOST_INSTRUCTIONS || !code().all(is_harmless) {
            return None;
        }
        let (mut parts, mut ends, mut block) = (Vec::new(), Vec::new(), found.header);
        loop {
            parts.extend(
                kernel.blocks[block]
                    .code
                    .iter()
                    .filter(|instruction| instruction.opcode != ".pragma")
                    .cloned()
                    .map(Part::Code),
            );
            block = match &kernel.blocks[block].exit {
                Exit::Jump(next) => *next,
                Exit::Branch { predicate, then, otherwise }
                    if found.blocks.contains(then) != found.blocks.contains(otherwise) =>
                {
                    let when = found.blocks.contains(otherwise);
                    let (outside, inside) =
                        if when { (*then, *otherwise) } else { (*otherwise, *then) };
                    let normally = can_return(kernel, outside);
                    ends.extend(normally.then_some(outside));
                    parts.push(Part::Leave { predicate: predicate.clone(), when, normally });
                    inside
                }
                _ => return None,
            };
            if block == found.header {
                break;
            }
        }
        let loaded_bytes: u32 = code()
            .filter(|instruction| instruction.is_plain_load())
            .map(|load| load.defines().len() as u32 * load.bits().max(32) / 8)
            .sum();
        // Without checks, LLVM has unrolled the loop already.
        let has_checks =
            parts.iter().any(|part| matches!(part, Part::Leave { normally: false, .. }));
        let [end] = ends[..] else { return None };
        let (carried, results) = live_registers(kernel, found, &parts);
        (has_checks && loaded_bytes > 0).then_some(Self {
            parts,
            end,
            carried,
            results,
            loaded_bytes,
        })
    }

    /// Adds a batch of `trips`, which goes on to `next` or else to itself, and returns its block.
    fn write(
        &self,
        kernel: &mut Function,
        original: BlockId,
        mut batch: Batch,
        trips: u32,
        next: Option<BlockId>,
    ) -> BlockId {
        let (mut results, mut ended) = (BTreeMap::new(), None::<String>);
        for part in (0..trips).flat_map(|_| &self.parts) {
            match part {
                Part::Code(instruction) => batch.copy(kernel, instruction),
                Part::Leave { predicate, when, normally } => {
                    if *normally {
                        for register in &self.results {
                            let value = batch.select(kernel, register, results.remove(register));
                            results.insert(register, value);
                        }
                        let ends_here = batch.while_alive(kernel, predicate, *when);
                        ended = Some(match ended {
                            Some(earlier) => {
                                batch.define(kernel, "%p", "or.pred", &[&earlier, &ends_here])
                            }
                            None => ends_here,
                        });
                    }
                    batch.alive = Some(batch.while_alive(kernel, predicate, !when));
                }
            }
        }
        let commit = |register: &String, value: &String| {
            ptx!("mov.{} {register}, {value}", register_type(register))
        };
        let start = kernel.add_block(Vec::new(), Exit::Stop);
        let finish = kernel.add_block(
            results.iter().map(|(register, value)| commit(register, value)).collect(),
            Exit::Jump(self.end),
        );
        let state = self
            .carried
            .union(&self.results)
            .map(|register| commit(register, &batch.name(register)));
        let repeat = kernel.add_block(state.collect(), Exit::Jump(next.unwrap_or(start)));
        let (alive, ended) =
            (batch.alive.expect("a loop has an exit"), ended.expect("and a normal one"));
        let unfinished = kernel.add_block(
            Vec::new(),
            Exit::Branch { predicate: alive, then: repeat, otherwise: original },
        );
        kernel.blocks[start].code = next
            .is_none()
            .then(|| ptx!(".pragma \"nounroll\""))
            .into_iter()
            .chain(batch.code)
            .collect();
        kernel.blocks[start].exit =
            Exit::Branch { predicate: ended, then: finish, otherwise: unfinished };
        start
    }
}

fn can_return(kernel: &Function, from: BlockId) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![from]);
    while let Some(block) = pending.pop() {
        if kernel.blocks[block].code.last().is_some_and(|last| last.opcode == "ret") {
            return true;
        }
        pending.extend(
            kernel.blocks[block].exit.targets().into_iter().filter(|next| seen.insert(*next)),
        );
    }
    false
}

/// Of the registers that the loop writes: those that it reads first, and those that code outside
/// it reads, other than to panic.
fn live_registers(
    kernel: &Function,
    found: &Loop,
    parts: &[Part],
) -> (BTreeSet<String>, BTreeSet<String>) {
    let (mut written, mut read_first) = (BTreeSet::new(), BTreeSet::new());
    for part in parts {
        let (uses, defines): (Vec<&str>, _) = match part {
            Part::Code(instruction) => (instruction.uses().collect(), instruction.defines()),
            Part::Leave { predicate, .. } => (vec![predicate], Vec::new()),
        };
        read_first.extend(
            uses.into_iter().filter(|register| !written.contains(*register)).map(String::from),
        );
        written.extend(defines);
    }
    let outside = kernel.blocks.iter().enumerate().filter(|(id, _)| !found.blocks.contains(id));
    let read_outside = outside.flat_map(|(_, block)| {
        let predicate = if let Exit::Branch { predicate, .. } = &block.exit {
            Some(predicate.as_str())
        } else {
            None
        };
        block.code.iter().flat_map(Instruction::uses).chain(predicate)
    });
    let results =
        read_outside.filter(|register| written.contains(*register)).map(String::from).collect();
    (&read_first & &written, results)
}

/// Straight-line code in the making, in which each register is written once.
#[derive(Default)]
struct Batch {
    code: Vec<Instruction>,
    /// The register that holds each of the loop's at this point.
    names: BTreeMap<String, String>,
    /// Whether the loop gets this far; `None` where it must.
    alive: Option<String>,
}

impl Batch {
    /// Computes the loop's first values anew, so that they do not depend on registers that it writes.
    fn starting_at(
        kernel: &mut Function,
        predecessors: &[Vec<BlockId>],
        entrance: BlockId,
        carried: &BTreeSet<String>,
    ) -> Self {
        let path = std::iter::successors(Some(entrance), |block| {
            if let [only] = predecessors[*block][..] { Some(only) } else { None }
        });
        let mut written_since = HashSet::new();
        let mut initial = Vec::new();
        for instruction in path.flat_map(|block| kernel.blocks[block].code.iter().rev()) {
            let defined = instruction.defines();
            let is_last = matches!(&defined[..], [register] if carried.contains(register) && !written_since.contains(register));
            written_since.extend(defined);
            if is_last
                && instruction.is_pure()
                && instruction.guard.is_none()
                && instruction.uses().all(|register| !written_since.contains(register))
            {
                initial.push(instruction.clone());
            }
        }
        let mut batch = Self::default();
        initial.iter().rev().for_each(|instruction| batch.copy(kernel, instruction));
        batch
    }

    fn name(&self, register: &str) -> String {
        self.names.get(register).map_or(register, String::as_str).to_owned()
    }

    fn copy(&mut self, kernel: &mut Function, instruction: &Instruction) {
        let mut copy = instruction.clone();
        for source in &mut copy.operands[1..] {
            *source = renamed(source, |register| self.names.get(register).cloned());
        }
        copy.operands[0] = renamed(&instruction.operands[0], |register| {
            self.names.insert(register.into(), kernel.fresh(register));
            self.names.get(register).cloned()
        });
        if instruction.is_plain_load() {
            (copy.guard, copy.zeroed) = (self.alive.clone(), self.alive.is_some());
        }
        self.code.push(copy);
    }

    fn define(
        &mut self,
        kernel: &mut Function,
        like: &str,
        opcode: &str,
        sources: &[&str],
    ) -> String {
        let register = kernel.fresh(like);
        self.code.push(ptx!("{opcode} {register}, {}", sources.join(", ")));
        register
    }

    /// `alive && predicate == wanted`
    fn while_alive(&mut self, kernel: &mut Function, predicate: &str, wanted: bool) -> String {
        let mut test = self.name(predicate);
        if !wanted {
            test = self.define(kernel, "%p", "not.pred", &[&test]);
        }
        match self.alive.clone() {
            Some(alive) => self.define(kernel, "%p", "and.pred", &[&alive, &test]),
            None => test,
        }
    }

    /// The present value of `register` if the loop is alive, else `earlier`.
    fn select(&mut self, kernel: &mut Function, register: &str, earlier: Option<String>) -> String {
        let (now, ty) = (self.name(register), register_type(register));
        match (earlier, self.alive.clone()) {
            (Some(earlier), Some(alive)) if ty == "pred" => {
                let differs = self.define(kernel, "%p", "xor.pred", &[&now, &earlier]);
                let changes = self.define(kernel, "%p", "and.pred", &[&differs, &alive]);
                self.define(kernel, "%p", "xor.pred", &[&earlier, &changes])
            }
            (Some(earlier), Some(alive)) => {
                self.define(kernel, register, &format!("selp.{ty}"), &[&now, &earlier, &alive])
            }
            // A copy, since the commit may overwrite the original before it reads this.
            _ => self.define(kernel, register, &format!("mov.{ty}"), &[&now]),
        }
    }
}
