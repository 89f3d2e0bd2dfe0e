//! Issues the loads of several trips round a small loop together.
//!
//! A bounds check is a branch, and no load moves above a branch, so a checked gather waits for
//! memory once per element. This pass writes several trips as straight-line code on new registers,
//! with each load predicated. A load that streams through a constant buffer needs only to be inside
//! it; any other needs every check before it to have passed. If a check fails, nothing has changed
//! yet, and the original loop runs from the same state and panics as it would have.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::function::{BlockId, Exit, Function, register_type};
use super::instruction::{Instruction, ptx};
use super::loops::{self, Loop};
use super::straight::Straight;

const MOST_INSTRUCTIONS: usize = 48;
const MOST_TRIPS: u32 = 8;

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

/// `registers` is how many the kernel has for each work-item.
pub fn batch_loads(kernel: &mut Function, registers: u32) {
    // The loads of one batch may fill about half of them.
    let budget = 2 * registers;
    for found in loops::innermost(loops::find(kernel)) {
        let Some(trip) = Trip::of(kernel, &found) else { continue };
        let trips = (budget / trip.loaded_bytes).min(MOST_TRIPS);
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
        // The first batch starts from known values, and is what `hoist` can keep across a group's
        // trips. Later ones are smaller, to leave it registers.
        let later =
            trip.write(kernel, found.header, Batch::default(), trips.div_ceil(2).max(2), None);
        let first = match entrances[..] {
            [entrance] => Batch::starting_at(kernel, &predecessors, entrance, &trip.carried),
            _ => Batch::default(),
        };
        let start = trip.write(kernel, found.header, first, trips, Some(later));
        for entrance in entrances {
            kernel.blocks[entrance]
                .exit
                .retarget(|target| if target == found.header { start } else { target });
        }
    }
    // No loop that holds this note has been batched, since it is not a harmless instruction.
    kernel.take_note(loops::DEALT);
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
        for (number, part) in (0..trips).flat_map(|_| self.parts.iter().enumerate()) {
            match part {
                Part::Code(load) if load.is_plain_load() => {
                    let guard =
                        batch.stream_guard(kernel, number, load).or_else(|| batch.alive.clone());
                    batch.code.copy(kernel, load, guard);
                }
                Part::Code(instruction) => batch.code.copy(kernel, instruction, None),
                Part::Leave { predicate, when, normally } => {
                    let [leaves, stays] =
                        [*when, !when].map(|wanted| batch.test(kernel, predicate, wanted));
                    if *normally {
                        for register in &self.results {
                            let value = batch.select(kernel, register, results.remove(register));
                            results.insert(register, value);
                        }
                        let ends_here = batch.code.and(kernel, batch.alive.as_deref(), &leaves);
                        ended = Some(match ended {
                            Some(earlier) => {
                                batch.code.define(kernel, "%p", "or.pred", &[&earlier, &ends_here])
                            }
                            None => ends_here,
                        });
                        batch.going = Some(batch.code.and(kernel, batch.going.as_deref(), &stays));
                    }
                    batch.alive = Some(batch.code.and(kernel, batch.alive.as_deref(), &stays));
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
            .map(|register| commit(register, &batch.code.name(register)));
        let repeat = kernel.add_block(state.collect(), Exit::Jump(next.unwrap_or(start)));
        let (alive, ended) =
            (batch.alive.expect("a loop has an exit"), ended.expect("and a normal one"));
        let passed = batch.code.define(kernel, "%p", "or.pred", &[&ended, &alive]);
        // Given one block, the assembler saves registers by waiting for each load before the next.
        let (loads, rest) = batch.code.split_after_loads(&passed);
        let rest = kernel
            .add_block(rest, Exit::Branch { predicate: ended, then: finish, otherwise: repeat });
        kernel.blocks[start].code =
            next.is_none().then(|| ptx!(".pragma \"nounroll\"")).into_iter().chain(loads).collect();
        kernel.blocks[start].exit =
            Exit::Branch { predicate: passed, then: rest, otherwise: original };
        start
    }
}

fn can_return(kernel: &Function, from: BlockId) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![from]);
    while let Some(block) = pending.pop() {
        if kernel.blocks[block].returns() {
            return true;
        }
        pending.extend(
            kernel.blocks[block].exit.targets().into_iter().filter(|next| seen.insert(*next)),
        );
    }
    false
}

/// Of the registers that the loop writes: those that it reads first, and those that code outside
/// it reads.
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

#[derive(Default)]
struct Batch {
    code: Straight,
    /// Whether the loop gets this far; `None` where it must.
    alive: Option<String>,
    /// The same, supposing that no check fails.
    going: Option<String>,
    /// The address that each of a trip's loads read on the first trip.
    first_addresses: HashMap<usize, (String, i64)>,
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
        initial.iter().rev().for_each(|instruction| batch.code.copy(kernel, instruction, None));
        batch
    }

    /// The guard for a load that goes forward through a constant buffer. Where it is false but
    /// the loop would have loaded, the address is outside the buffer, so some check fails first.
    fn stream_guard(
        &mut self,
        kernel: &mut Function,
        part: usize,
        load: &Instruction,
    ) -> Option<String> {
        let (root, offset) = self.code.address(load)?;
        let first = self.first_addresses.entry(part).or_insert((root.clone(), offset)).clone();
        let ahead = u16::try_from(offset.wrapping_sub(first.1)).ok().filter(|_| root == first.0)?;
        // Until a check has had to wait for a load, the original guard costs nothing.
        if ahead == 0 && !self.has_checked_a_load() {
            return None;
        }
        let inside = self.code.within_buffer(kernel, load, &first, ahead)?;
        Some(self.code.and(kernel, self.going.as_deref(), &inside))
    }

    fn has_checked_a_load(&self) -> bool {
        self.alive != self.going && self.code.code.iter().any(Instruction::is_plain_load)
    }

    /// `predicate == wanted`
    fn test(&mut self, kernel: &mut Function, predicate: &str, wanted: bool) -> String {
        let now = self.code.name(predicate);
        if wanted { now } else { self.code.define(kernel, "%p", "not.pred", &[&now]) }
    }

    /// The present value of `register` if the loop is alive, else `earlier`.
    fn select(&mut self, kernel: &mut Function, register: &str, earlier: Option<String>) -> String {
        let (now, ty) = (self.code.name(register), register_type(register));
        match (earlier, self.alive.clone()) {
            (Some(earlier), Some(alive)) if ty == "pred" => {
                let differs = self.code.define(kernel, "%p", "xor.pred", &[&now, &earlier]);
                let changes = self.code.define(kernel, "%p", "and.pred", &[&differs, &alive]);
                self.code.define(kernel, "%p", "xor.pred", &[&earlier, &changes])
            }
            (Some(earlier), Some(alive)) => {
                self.code.define(kernel, register, &format!("selp.{ty}"), &[&now, &earlier, &alive])
            }
            // A copy, since the commit may overwrite the original before it reads this.
            _ => self.code.define(kernel, register, &format!("mov.{ty}"), &[&now]),
        }
    }
}
