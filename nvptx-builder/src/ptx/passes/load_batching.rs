//! Issues the loads of several trips round a small loop together.
//!
//! A bounds check is a branch, and no load moves above a branch, so a checked gather waits for
//! memory once per element. This pass writes several trips as straight-line code, with each load
//! predicated. A load that streams through an invariant buffer needs only to be inside it; any other
//! needs every check before it to have passed. If a check fails, nothing has changed yet, and the
//! original loop runs from the same state and panics as it would have.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use warpweft_device::abi::notes::NoteKind;

use super::speculation::{Address, Speculable, Speculation};
use crate::ptx::analysis::{Bounds, Loop, can_return};
use crate::ptx::ir::{
    BlockId, Class, Code, Edge, Exit, Function, Instruction, Opcode, Operand, Value, ptx,
};

const MOST_INSTRUCTIONS: usize = 48;
const MOST_TRIPS: u32 = 8;

/// One trip round a loop that has a single path and no side effects.
struct Trip {
    header: BlockId,
    parts: Vec<Part>,
    /// What the next trip starts with.
    carried: Vec<Operand>,
    /// Where the loop goes when it ends normally, and the values that it has defined by then.
    end: Edge,
    results: Vec<Value>,
    loaded_bytes: u32,
}

enum Part {
    Compute(Instruction),
    /// With its buffer, if that is invariant and the same on each trip.
    Load(Instruction, Option<Bounds>),
    /// Leaves the loop if `predicate == when`: normally, or else to panic.
    Leave {
        predicate: Value,
        when: bool,
        normally: bool,
    },
}

/// `registers` is how many the kernel has for each work-item.
pub fn batch_loads(kernel: &mut Function, registers: u32, in_team_loops: bool) {
    let (speculable, mut finishing) = (Speculable::in_kernel(kernel), can_return(kernel));
    let is_wanted = |found: &&Loop| {
        let is_special = |note: &Instruction| {
            note.is_note(NoteKind::GroupLoop) || !in_team_loops && note.is_note(NoteKind::TeamLoop)
        };
        !found.instructions(kernel).any(is_special)
    };
    let loops = Loop::innermost(Loop::all(kernel));
    let chosen: Vec<_> = loops.iter().filter(is_wanted).collect();
    for found in chosen {
        let Some(trip) = Trip::of(kernel, found, &speculable, &finishing) else { continue };
        // The loads of one batch may fill about half of the registers.
        let trips = (2 * registers / trip.loaded_bytes).min(MOST_TRIPS);
        if trips < 2 {
            continue;
        }
        let entrances = (0..kernel.blocks.len()).filter(|block| !found.blocks.contains(block));
        let entrances: Vec<_> = entrances.collect();
        kernel.blocks[found.header].stays_rolled = true;
        // The first batch is what a resident loop can keep across its trips. Later ones are smaller,
        // to leave it registers.
        let later = trip.write(kernel, trips.div_ceil(2).max(2), None);
        let first = trip.write(kernel, trips, Some(later));
        finishing.insert(first);
        for entrance in entrances {
            kernel.blocks[entrance].exit.retarget(|to| if to == found.header { first } else { to });
        }
    }
    kernel.restore_ssa();
}

impl Trip {
    fn of(
        kernel: &Function,
        found: &Loop,
        speculable: &Speculable,
        finishing: &BTreeSet<BlockId>,
    ) -> Option<Self> {
        let code = found.instructions(kernel);
        let is_harmless =
            |it: &Instruction| it.guard.is_none() && (it.is_pure() || it.is_plain_load());
        if code.clone().count() > MOST_INSTRUCTIONS || !code.clone().all(is_harmless) {
            return None;
        }
        let inner: HashSet<_> =
            found.blocks.iter().flat_map(|it| kernel.blocks[*it].definitions()).collect();
        let is_fixed = |it: &Bounds| {
            [it.start, it.bytes].iter().filter_map(|it| it.value()).all(|it| !inner.contains(&it))
        };
        let (mut parts, mut ends, mut defined) = (Vec::new(), Vec::new(), Vec::new());
        let mut block = &kernel.blocks[found.header];
        let carried = loop {
            defined.extend(block.definitions());
            parts.extend(block.code.iter().map(|instruction| match instruction.is_pure() {
                true => Part::Compute(instruction.clone()),
                false => {
                    Part::Load(instruction.clone(), speculable.bounds(instruction).filter(is_fixed))
                }
            }));
            let stays = |edge: &Edge| found.blocks.contains(&edge.to);
            let onwards = match &block.exit {
                Exit::Jump(edge) => edge,
                Exit::Branch(predicate, [then, otherwise]) if stays(then) != stays(otherwise) => {
                    let when = stays(otherwise);
                    let (outside, inside) =
                        if when { (then, otherwise) } else { (otherwise, then) };
                    let normally = finishing.contains(&outside.to);
                    ends.extend(normally.then(|| (outside.clone(), defined.clone())));
                    parts.push(Part::Leave { predicate: *predicate, when, normally });
                    inside
                }
                _ => return None,
            };
            match onwards.to == found.header {
                true => break onwards.arguments.clone(),
                false if onwards.arguments.is_empty() => block = &kernel.blocks[onwards.to],
                false => return None,
            }
        };
        let loads =
            code.filter(|instruction| instruction.is_plain_load()).filter_map(Instruction::opcode);
        let loaded_bytes = loads.map(|load| load.access_bytes().max(4 * load.lanes)).sum();
        // Without checks, LLVM has unrolled the loop already.
        let has_checks =
            parts.iter().any(|part| matches!(part, Part::Leave { normally: false, .. }));
        let [(end, results)] = ends.try_into().ok()?;
        (has_checks && loaded_bytes > 0).then_some(Self {
            header: found.header,
            parts,
            carried,
            end,
            results,
            loaded_bytes,
        })
    }

    /// Adds a batch of `trips`, which goes on to `next` or else to itself, and returns its block.
    fn write(&self, kernel: &mut Function, trips: u32, next: Option<BlockId>) -> BlockId {
        let mut batch = Batch::new(kernel);
        let (start, state) = (batch.copies.block, kernel.blocks[self.header].parameters.clone());
        let initial: Vec<_> = state.iter().map(|value| kernel.value_like(*value)).collect();
        let mut now: Vec<_> = initial.iter().map(|value| Operand::from(*value)).collect();
        let (mut results, mut has_ended) = (BTreeMap::new(), None);
        for _ in 0..trips {
            for (&parameter, argument) in state.iter().zip(now) {
                let value = argument.value().unwrap_or_else(|| {
                    let literal = kernel.value_like(parameter);
                    Code::at_end(kernel, start).copy(literal, argument);
                    literal
                });
                batch.copies.rename(parameter, value);
            }
            for (number, part) in self.parts.iter().enumerate() {
                match part {
                    Part::Compute(instruction) => batch.copies.copy(kernel, instruction, None),
                    Part::Load(load, bounds) => {
                        let streamed = bounds
                            .and_then(|bounds| batch.stream_guard(kernel, number, load, bounds));
                        batch.copies.copy(kernel, load, streamed.or(batch.is_alive));
                        batch.has_loaded = true;
                    }
                    &Part::Leave { predicate, when, normally } => {
                        let [leaves, stays] =
                            [when, !when].map(|it| batch.test(kernel, predicate, it));
                        if normally {
                            for &result in &self.results {
                                let value = batch.select(kernel, result, results.remove(&result));
                                results.insert(result, value);
                            }
                            let ends_here = batch.copies.and(kernel, batch.is_alive, leaves);
                            let or_earlier = |earlier| {
                                batch.copies.compute(kernel, ptx!("or.pred", earlier, ends_here))
                            };
                            has_ended = Some(has_ended.map_or(ends_here, or_earlier));
                            batch.is_going = Some(batch.copies.and(kernel, batch.is_going, stays));
                        }
                        batch.is_alive = Some(batch.copies.and(kernel, batch.is_alive, stays));
                    }
                }
            }
            now = self.carried.iter().map(|argument| batch.copies.operand(*argument)).collect();
        }
        let (is_alive, has_ended) =
            batch.is_alive.zip(has_ended).expect("the loop has a normal exit");
        let has_passed = batch.copies.compute(kernel, ptx!("or.pred", has_ended, is_alive));
        let commits =
            results.into_iter().map(|(result, value)| kernel.copy(result, value.into())).collect();
        let finish = kernel.add_block(commits, Exit::Jump(self.end.clone()));
        // Given one block, the assembler saves registers by waiting for each load before the next.
        let (loads, rest) =
            split_after_loads(std::mem::take(&mut kernel.blocks[start].code), has_passed);
        let repeat = Edge { to: next.unwrap_or(start), arguments: now };
        let rest = kernel.add_block(rest, Exit::branch(has_ended, finish, repeat));
        let original =
            Edge { to: self.header, arguments: initial.iter().map(|it| (*it).into()).collect() };
        let block = &mut kernel.blocks[start];
        (block.parameters, block.code, block.stays_rolled) = (initial, loads, next.is_none());
        block.exit = Exit::branch(has_passed, rest, original);
        start
    }
}

/// The loads and whatever they or `also` depend on, and then the rest.
fn split_after_loads(code: Vec<Instruction>, also: Value) -> (Vec<Instruction>, Vec<Instruction>) {
    let mut needed = HashSet::from([also]);
    let (mut first, mut rest): (Vec<_>, Vec<_>) = code.into_iter().rev().partition(|instruction| {
        let is_needed =
            instruction.is_plain_load() || instruction.results.iter().any(|it| needed.contains(it));
        needed.extend(instruction.uses().filter(|_| is_needed));
        is_needed
    });
    first.reverse();
    rest.reverse();
    (first, rest)
}

struct Batch {
    copies: Speculation,
    /// Whether the loop gets this far; `None` where it must.
    is_alive: Option<Value>,
    /// The same, supposing that no check fails.
    is_going: Option<Value>,
    has_loaded: bool,
    /// The address that each of a trip's loads read on the first trip.
    first_addresses: HashMap<usize, Address>,
}

impl Batch {
    fn new(kernel: &mut Function) -> Self {
        let copies = Speculation::new(kernel);
        Self {
            copies,
            is_alive: None,
            is_going: None,
            has_loaded: false,
            first_addresses: HashMap::new(),
        }
    }

    /// The guard for a load that goes forward through an invariant buffer. Where it is false but
    /// the loop would have loaded, the address is outside the buffer, so some check fails first.
    fn stream_guard(
        &mut self,
        kernel: &mut Function,
        part: usize,
        load: &Instruction,
        bounds: Bounds,
    ) -> Option<Value> {
        let (root, offset) = self.copies.address(load);
        let first = *self.first_addresses.entry(part).or_insert((root, offset));
        let ahead = u16::try_from(offset.wrapping_sub(first.1)).ok().filter(|_| root == first.0)?;
        // Until a check has had to wait for a load, the original guard costs nothing.
        if ahead == 0 && !(self.has_loaded && self.is_alive != self.is_going) {
            return None;
        }
        let is_inside = self.copies.is_within(kernel, bounds, first, ahead);
        Some(self.copies.and(kernel, self.is_going, is_inside))
    }

    /// `predicate == wanted`
    fn test(&mut self, kernel: &mut Function, predicate: Value, wanted: bool) -> Value {
        let now = self.copies.name(predicate);
        if wanted { now } else { self.copies.compute(kernel, ptx!("not.pred", now)) }
    }

    /// The present copy of `value` if the loop is alive, else `earlier`.
    fn select(&mut self, kernel: &mut Function, value: Value, earlier: Option<Value>) -> Value {
        let now = self.copies.name(value);
        match (earlier.zip(self.is_alive), kernel.class(value)) {
            (None, _) => now,
            (Some((earlier, is_alive)), Class::Predicate) => {
                let differs = self.copies.compute(kernel, ptx!("xor.pred", now, earlier));
                let changes = self.copies.compute(kernel, ptx!("and.pred", differs, is_alive));
                self.copies.compute(kernel, ptx!("xor.pred", earlier, changes))
            }
            (Some((earlier, is_alive)), class) => {
                let select = Opcode { ty: class.ty(), .."selp".into() };
                self.copies.compute(kernel, ptx!(select, now, earlier, is_alive))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    /// Sums a row of as many elements as the thread's number, and does `more` on each trip.
    fn row(more: &str) -> Sample {
        Sample::new(&format!(
            "mov.b64 %rd1, 0; mov.b64 %rd2, 0;
            $ROW: get %rd3, keys, %rd1; get %rd4, table, %rd3; add.s64 %rd2, %rd2, %rd4; {more}
            add.s64 %rd1, %rd1, 1; setp.le.u64 %p1, %rd1, %i; @%p1 bra $ROW;
            mad.lo.s64 %rd2, %rd2, 100, %rd1; put %rd2"
        ))
    }

    fn batched(sample: &Sample) -> Sample {
        sample.after(|kernel| batch_loads(kernel, 64, false))
    }

    #[test]
    fn a_checked_gather_loads_several_trips_at_once() {
        let (before, after) = (row(""), batched(&row("")));
        assert_eq!(after.count("ld.global.nc"), 2 * (8 + 4 + 1));
        after.assert_means_the_same_as(&before);
    }

    #[test]
    fn a_loop_with_an_effect_or_a_second_end_stays() {
        let leave = "setp.eq.u64 %p2, %rd4, 3; @!%p2 bra $ON; ret; $ON:";
        for more in ["put %rd2;", "membar.gl;", leave, "warpweft.team_loop;"] {
            assert_eq!(batched(&row(more)).count("ld.global.nc"), 2, "{more}");
        }
    }
}
