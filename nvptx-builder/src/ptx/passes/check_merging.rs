//! Tests a run of bounds checks with one branch.
//!
//! The assembler orders instructions to suit its registers, but only within a block. A stencil has a
//! check before each load, and LLVM leaves all the arithmetic until after the last, so every loaded
//! value would be live at once. Checks that need nothing loaded in between can all be made first.
//! If one fails, the original chain runs and panics as it would have. Otherwise the code is one block.

use std::collections::{BTreeSet, HashSet};

use crate::ptx::analysis::can_return;
use crate::ptx::ir::{BlockId, Code, Edge, Exit, Function, Instruction, Value, ptx};

/// A branch, one of whose sides leads only to a panic.
#[derive(Clone)]
struct Check {
    block: BlockId,
    predicate: Value,
    /// The value of the predicate that passes.
    passes: bool,
    onwards: Edge,
    failure: Edge,
}

impl Check {
    fn ending(kernel: &Function, block: BlockId, finishing: &BTreeSet<BlockId>) -> Option<Self> {
        let Exit::Branch(predicate, [then, otherwise]) = kernel.blocks[block].exit.clone() else {
            return None;
        };
        let passes = finishing.contains(&then.to);
        let (onwards, failure) = if passes { (then, otherwise) } else { (otherwise, then) };
        (finishing.contains(&onwards.to) && !finishing.contains(&failure.to)).then_some(Self {
            block,
            predicate,
            passes,
            onwards,
            failure,
        })
    }
}

pub fn merge_checks(kernel: &mut Function) {
    let (finishing, predecessors) = (can_return(kernel), kernel.predecessors());
    let (mut runs, mut taken) = (Vec::new(), HashSet::new());
    for block in kernel.forward_order() {
        let Some(first) = Check::ending(kernel, block, &finishing).filter(|_| taken.insert(block))
        else {
            continue;
        };
        let (mut run, mut loaded) = (vec![first], HashSet::new());
        while let Some(Edge { to: next, arguments }) = run.last().map(|last| &last.onwards)
            && predecessors[*next].len() == 1
            && arguments.is_empty()
            && let Some(check) = Check::ending(kernel, *next, &finishing)
            && kernel.blocks[*next].code.iter().all(|it| it.is_pure() || it.is_plain_load())
        {
            for instruction in &kernel.blocks[*next].code {
                if !instruction.is_pure() || instruction.uses().any(|used| loaded.contains(&used)) {
                    loaded.extend(instruction.results.iter().copied());
                }
            }
            if loaded.contains(&check.predicate) {
                break;
            }
            taken.insert(check.block);
            run.push(check);
        }
        runs.extend((run.len() > 1).then_some(run));
    }
    runs.iter().for_each(|run| merge(kernel, run));
    kernel.restore_ssa();
}

fn merge(kernel: &mut Function, run: &[Check]) {
    let [first, later @ ..] = run else { return };
    let last = &run[run.len() - 1];
    let between = later.iter().flat_map(|check| &kernel.blocks[check.block].code).rev().cloned();
    let mut needed: HashSet<_> = later.iter().map(|check| check.predicate).collect();
    let (tests, rest): (Vec<Instruction>, Vec<_>) = between.partition(|instruction| {
        let is_needed = instruction.results.iter().any(|result| needed.contains(result));
        needed.extend(instruction.uses().filter(|_| is_needed));
        is_needed
    });
    let passed =
        kernel.add_block(rest.into_iter().rev().collect(), Exit::Jump(last.onwards.clone()));
    let failed = kernel.add_block(Vec::new(), kernel.blocks[first.block].exit.clone());
    kernel.blocks[last.block].exit = Exit::Jump(last.failure.clone());

    let mut code = Code::at_end(kernel, first.block);
    tests.into_iter().rev().for_each(|test| code.push(test));
    let mut all = None;
    for check in run {
        let passes = if check.passes {
            check.predicate
        } else {
            code.value(ptx!("not.pred", check.predicate))
        };
        all = Some(all.map_or(passes, |earlier| code.value(ptx!("and.pred", earlier, passes))));
    }
    code.end(Exit::branch(all.expect("a run has checks"), passed, failed), passed);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    /// How many tests share a branch, in a kernel that must mean the same afterwards.
    fn merged(body: &str) -> usize {
        let before = Sample::new(&format!("{body} add.s64 %rd1, %rd1, %rd2; put %rd1"));
        let after = before.after(merge_checks);
        after.assert_means_the_same_as(&before);
        after.count("and.pred") + 1
    }

    #[test]
    fn independent_checks_share_a_branch() {
        let stencil = "add.s64 %rd4, %i, 3; get %rd1, keys, %i; get %rd2, table, %i;
            get %rd3, keys, %rd4; add.s64 %rd2, %rd2, %rd3;";
        assert_eq!(merged(stencil), 3);
    }

    #[test]
    fn a_check_of_what_was_loaded_comes_after_the_load() {
        assert_eq!(merged("get %rd1, keys, %i; get %rd2, table, %rd1;"), 1);
    }

    #[test]
    fn a_check_stays_after_a_store() {
        assert_eq!(merged("get %rd1, keys, %i; put %rd1; get %rd2, table, %i;"), 1);
    }
}
