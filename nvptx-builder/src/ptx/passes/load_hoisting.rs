//! Starts a work-item's independent loads when the item starts, or a trip of a loop that its team
//! shares.
//!
//! A load cannot move above a bounds check, so one that follows a check of loaded data waits for
//! memory twice. Invariant memory reads the same at any time, so such a load is moved to the top of
//! the item, under a test that its address is inside its buffer. The checks stay where they are.

use warpweft_device::abi::notes::NoteKind;

use super::speculation::{Speculable, Speculation};
use crate::ptx::analysis::{Definitions, Dominators, Facts, Loop, depends_on_loads, reachable};
use crate::ptx::ir::{
    BlockId, Function, Instruction, Op, Opcode, Operand, Order, Point, Scope, Value,
};

/// Each holds registers for longer.
const MOST_PER_ITEM: usize = 6;

struct Analyses {
    definitions: Definitions,
    dominators: Dominators,
    post_dominators: Dominators,
    loops: Vec<Loop>,
    loaded: Facts<bool>,
    speculable: Speculable,
}

/// With `in_team_loops`, the trips of a team's loop count as items.
pub fn start_loads_early(kernel: &mut Function, in_team_loops: bool) {
    let analyses = Analyses {
        definitions: Definitions::of(kernel),
        dominators: Dominators::of(kernel),
        post_dominators: Dominators::backwards(kernel),
        loops: Loop::all(kernel),
        loaded: depends_on_loads(kernel),
        speculable: Speculable::in_kernel(kernel),
    };
    let is_top = |note: &Instruction| {
        note.is_note(NoteKind::Item) || in_team_loops && note.is_note(NoteKind::TeamLoop)
    };
    let tops = kernel
        .blocks
        .iter()
        .enumerate()
        .filter_map(|(id, block)| Some((id, block.code.iter().rposition(is_top)?)));
    let items: Vec<_> = tops.map(|top| (top, analyses.late_loads(kernel, top))).collect();
    let (mut insertions, mut moved) = (Vec::new(), Vec::new());
    for (top, loads) in items.into_iter().filter(|(_, loads)| !loads.is_empty()) {
        let mut hoister = Hoister { top, analyses: &analyses, copies: Speculation::new(kernel) };
        let fresh: Vec<_> =
            loads.into_iter().filter(|load| moved.iter().all(|(taken, _)| taken != load)).collect();
        moved.extend(
            fresh
                .into_iter()
                .filter_map(|load| Some((load, hoister.hoist(kernel, load)?)))
                .take(MOST_PER_ITEM),
        );
        insertions.push((top, hoister.copies.block));
    }
    for ((block, position), early) in moved {
        kernel.blocks[block].code[position] =
            kernel.copy(kernel.at((block, position)).results[0], early.into());
    }
    for ((block, position), copies) in insertions {
        let code = std::mem::take(&mut kernel.blocks[copies].code);
        kernel.blocks[block].code.splice(position + 1..position + 1, code);
    }
    kernel.simplify();
}

impl Analyses {
    /// The invariant loads that the item at `top` makes exactly once, unless it panics, after a
    /// branch on something loaded.
    fn late_loads(&self, kernel: &Function, (top, _): Point) -> Vec<Point> {
        let loops_around = |block: BlockId| {
            self.loops
                .iter()
                .filter(move |found| found.blocks.contains(&block))
                .map(|found| found.header)
        };
        let (mut has_waited, mut loads, mut previous) = (false, Vec::new(), top);
        for next in self
            .post_dominators
            .ancestors(top)
            .take_while(|next| self.dominators.dominates(top, *next))
        {
            let passed =
                reachable([previous], Some(next), |block| kernel.blocks[block].exit.targets());
            let code = &kernel.blocks[next].code;
            if passed
                .iter()
                .flat_map(|block| &kernel.blocks[*block].code)
                .any(Instruction::is_opaque)
            {
                break;
            }
            let end = code
                .iter()
                .position(|it| it.is_note(NoteKind::Item) || it.is_opaque())
                .filter(|_| next != top);
            if has_waited && loops_around(next).eq(loops_around(top)) {
                let is_movable = |load: &Instruction| {
                    load.is_invariant_load() && load.guard.is_none() && load.results.len() == 1
                };
                loads.extend(
                    (0..end.unwrap_or(code.len()))
                        .filter(|it| is_movable(&code[*it]))
                        .map(|it| (next, it)),
                );
            }
            if end.is_some() {
                break;
            }
            has_waited |=
                kernel.blocks[next].exit.predicate().is_some_and(|it| self.loaded.has(it));
            previous = next;
        }
        loads
    }
}

struct Hoister<'a> {
    top: Point,
    analyses: &'a Analyses,
    copies: Speculation,
}

impl Hoister<'_> {
    /// Returns what the load's copy at the top gives.
    fn hoist(&mut self, kernel: &mut Function, point: Point) -> Option<Value> {
        let load = kernel.at(point).clone();
        let bounds = self.analyses.speculable.bounds(&load)?;
        let mut needed =
            [load.operands[0], bounds.start, bounds.bytes].into_iter().filter_map(Operand::value);
        needed.try_for_each(|value| self.provide(kernel, value))?;
        let is_inside = self.copies.is_within(kernel, bounds, self.copies.address(&load), 0);
        // The assembler would sink a non-coherent load back down to its use.
        let pinned =
            Opcode { order: Some(Order::Relaxed), scope: Some(Scope::Block), ..load.opcode()? };
        let pinned = Instruction {
            op: Op::Known(pinned),
            results: vec![kernel.value_like(load.results[0])],
            ..load
        };
        self.copies.copy(kernel, &pinned, Some(is_inside));
        Some(self.copies.name(pinned.results[0]))
    }

    /// Makes `value` available at the top, if arithmetic alone can compute it there.
    fn provide(&mut self, kernel: &mut Function, value: Value) -> Option<()> {
        let Analyses { definitions, dominators, .. } = self.analyses;
        let is_above = match definitions.point(value) {
            Some(point) => dominators.precedes(point, self.top),
            None => dominators.dominates(definitions.block(value), self.top.0),
        };
        if !is_above && !self.copies.has_copied(value) {
            let instruction = kernel.at(definitions.point(value)?).clone();
            (instruction.is_pure() && instruction.guard.is_none()).then_some(())?;
            instruction.uses().try_for_each(|source| self.provide(kernel, source))?;
            self.copies.copy(kernel, &instruction, None);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    const GATHER: &str = "warpweft.item %i; get %rd1, keys, %i; get %rd2, table, %rd1;";

    /// How many loads move, in a kernel that must mean the same afterwards.
    fn hoisted(rest: &str) -> usize {
        let before = Sample::new(&format!("{GATHER} {rest}"));
        let after = before.after(|kernel| start_loads_early(kernel, true));
        after.assert_means_the_same_as(&before);
        let count = after.count("ld.relaxed.cta");
        assert!(count == 0 || after.has_in_order(["ld.relaxed.cta", "bra"]));
        count
    }

    #[test]
    fn a_load_that_needs_no_other_starts_with_its_item() {
        assert_eq!(hoisted("get %rd3, table, %i; add.s64 %rd3, %rd3, %rd2; put %rd3"), 1);
    }

    #[test]
    fn a_load_at_the_last_index_of_a_loop_stays() {
        let walk = "mov.b64 %rd3, %i;
            $UP: mov.b64 %rd4, %rd3; get %rd3, keys, %rd4; setp.ne.u64 %p1, %rd3, %rd4; @%p1 bra $UP;
            get %rd5, table, %rd4; add.s64 %rd5, %rd5, %rd2; put %rd5";
        assert_eq!(hoisted(walk), 0);
    }

    #[test]
    fn a_load_that_may_be_misaligned_stays() {
        let cast = "and.b64 %rd3, %i, 3; setp.ne.u64 %p1, %rd3, 0; @%p1 bra $PANIC;
            add.s64 %rd4, %keys, %i; ld.u32 %rd5, [%rd4]; add.s64 %rd5, %rd5, %rd2; put %rd5";
        assert_eq!(hoisted(cast), 0);
    }

    #[test]
    fn no_load_passes_an_unknown_instruction() {
        let sample = Sample::new(&format!("{GATHER} membar.gl; get %rd3, table, %i; put %rd3"));
        assert_eq!(sample.after(|it| start_loads_early(it, true)).count("ld.relaxed"), 0);
    }
}
