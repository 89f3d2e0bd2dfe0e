//! Finds a kernel whose threads would go to different barriers, because each reads its own clock.
//!
//! A team's own code, and in a resident kernel a group's, runs on every thread. The types make all
//! else that it can see the same for each, but any function may read the clock.

use crate::ptx::analysis::{Dominators, reachable};
use crate::ptx::ir::{Function, Instruction, Op};
use crate::ptx::library::Library;

pub fn has_divergent_collective(kernel: &Function, library: &Library) -> bool {
    let reads_clock = |instruction: &Instruction| {
        kernel.reads_clock(instruction)
            || matches!(instruction.op, Op::Call(_))
                && library
                    .functions_behind(kernel.names_in(instruction))
                    .any(|callee| callee.reads_clock)
    };
    let mut varies = kernel.for_each_value(false);
    let mut pending: Vec<_> = kernel
        .instructions()
        .filter(|it| reads_clock(it))
        .flat_map(|it| it.results.clone())
        .collect();
    while !pending.is_empty() {
        pending.drain(..).for_each(|value| varies[value.index()] = true);
        let post_dominators = Dominators::backwards(kernel);
        for (id, block) in kernel.blocks.iter().enumerate() {
            // What a collective or a load gives is no thread's own.
            let computed = block.code.iter().filter(|instruction| {
                instruction.uses().any(|used| varies[used.index()])
                    && (instruction.is_pure() || instruction.opcode().is_none())
            });
            pending.extend(computed.flat_map(|instruction| &instruction.results));
            for edge in block.exit.edges() {
                let passed = kernel.blocks[edge.to].parameters.iter().zip(&edge.arguments);
                let varying = passed
                    .filter(|(_, argument)| argument.value().is_some_and(|it| varies[it.index()]));
                pending.extend(varying.map(|(parameter, _)| parameter));
            }
            if block.exit.predicate().is_some_and(|predicate| varies[predicate.index()]) {
                let meeting = post_dominators.parent(id);
                let decided = reachable(block.exit.targets(), meeting, |next| {
                    kernel.blocks[next].exit.targets()
                });
                let decided = || decided.iter().map(|block| &kernel.blocks[*block]);
                if decided().flat_map(|block| &block.code).any(|it| it.effects().is_collective) {
                    return true;
                }
                pending.extend(decided().flat_map(|block| block.definitions()));
                pending.extend(
                    meeting
                        .and_then(|meeting| kernel.blocks.get(meeting))
                        .iter()
                        .flat_map(|it| &it.parameters),
                );
            }
        }
        pending.retain(|value| !varies[value.index()]);
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::{Sample, library};

    #[test]
    fn a_barrier_may_not_depend_on_a_clock() {
        let diverges = |source: &str, decided: &str| {
            let sample = Sample::new(&format!(
                "mov.u64 %rd1, {source}; setp.eq.u64 %p1, %rd1, 0; @%p1 bra $SKIP; {decided}; $SKIP: barrier.sync 0"
            ));
            has_divergent_collective(&sample.0, &library(""))
        };
        assert!(diverges("%globaltimer", "barrier.sync 0"));
        assert!(!diverges("%globaltimer", "put %i") && !diverges("%keys_len", "barrier.sync 0"));
    }
}
