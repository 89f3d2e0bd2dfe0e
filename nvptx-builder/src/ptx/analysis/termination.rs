//! Which loops might never end.

use std::collections::{BTreeSet, HashSet};

use warpweft_device::abi::notes::NoteKind;

use super::{Definitions, Loop, can_return};
use crate::ptx::ir::{BlockId, Class, Function, Instruction, Mnemonic, Operand, Value};

/// The paths of functions whose loops always do.
const ALWAYS_END: [&str; 4] = ["warpweft_device::", "libm::", "core::fmt", "core::num"];
/// How the names of the device library's unmangled functions start. A crate's name may too.
const UNMANGLED: &str = "warpweft_";

/// The loops of the user's own code that have no counter.
pub fn open_loops(function: &Function) -> Vec<Loop> {
    let (signature, path) = (&function.signature, function.signature.path());
    if !signature.is_kernel
        && (signature.name.starts_with(UNMANGLED)
            || formats_a_primitive(&path)
            || ALWAYS_END.iter().any(|start| path.trim_prefix('<').starts_with(start)))
    {
        return Vec::new();
    }
    let (definitions, finishing) = (Definitions::of(function), can_return(function));
    // The device library's own loops end by themselves, or look for a fault.
    let is_the_library_s = |it: &Instruction| {
        it.is_note(NoteKind::Item) || it.is_note(NoteKind::GroupLoop) || it.is(Mnemonic::VoteAll)
    };
    let mut loops = Loop::all(function);
    loops.retain(|found| {
        !found.instructions(function).any(is_the_library_s)
            && !is_counted(function, found, &definitions, &finishing)
    });
    loops
}

/// Like `<u32 as core::fmt::Display>::fmt`.
fn formats_a_primitive(path: &str) -> bool {
    path.split_once(" as core::fmt::").is_some_and(|(of, _)| !of.contains("::"))
}

/// Whether a normal way out of the loop compares a counter with something that stays the same.
fn is_counted(
    function: &Function,
    found: &Loop,
    definitions: &Definitions,
    finishing: &BTreeSet<BlockId>,
) -> bool {
    let is_fixed = |value: Value| !found.blocks.contains(&definitions.block(value));
    let back_edges = || {
        let edges = found.blocks.iter().flat_map(|block| function.blocks[*block].exit.edges());
        edges.filter(|edge| edge.to == found.header)
    };
    let exits = found.blocks.iter().map(|block| &function.blocks[*block].exit);
    let exits = exits.filter(|exit| {
        exit.targets().any(|to| !found.blocks.contains(&to) && finishing.contains(&to))
    });
    let tests: Vec<_> = exits.filter_map(|exit| exit.predicate()).collect();
    let parameters = function.blocks[found.header].parameters.iter().copied().enumerate();
    let counters = parameters.filter(|(position, parameter)| {
        back_edges().all(|edge| {
            is_stepped(function, definitions, &tests, edge.arguments[*position], *parameter)
        })
    });
    let mut counting: HashSet<_> = counters.map(|(_, parameter)| parameter).collect();
    for block in function.forward_order().into_iter().filter(|it| found.blocks.contains(it)) {
        for instruction in function.blocks[block].code.iter().filter(|it| it.is_pure()) {
            let joins_tests = instruction.uses().all(|it| function.class(it) == Class::Predicate);
            if instruction.uses().any(|used| counting.contains(&used))
                && (joins_tests
                    || instruction.uses().all(|it| counting.contains(&it) || is_fixed(it)))
            {
                counting.extend(&instruction.results);
            }
        }
    }
    tests.iter().any(|test| counting.contains(test))
}

/// Whether `next` is `counter` after one or more steps by an integer constant. A range's iterator steps
/// by zero in place of one if it has ended, as one of the loop's `tests` then finds.
fn is_stepped(
    function: &Function,
    definitions: &Definitions,
    tests: &[Value],
    next: Operand,
    counter: Value,
) -> bool {
    use Mnemonic::*;
    let Some(step) = definitions.instruction(function, next) else { return false };
    let is_constant = |by: Operand| match definitions.instruction(function, by) {
        Some(choice) if choice.is(Selp) => {
            matches!(choice.operands[..], [Operand::Integer(1 | -1), Operand::Integer(0), Operand::Value(test)] if tests.contains(&test))
        }
        _ => matches!(by, Operand::Integer(by) if by != 0),
    };
    let goes_back = |from| is_stepped(function, definitions, tests, from, counter);
    match (step.mnemonic(), &step.operands[..]) {
        _ if step.guard.is_some() => false,
        (Some(Add | Sub | Shr), &[from, by]) if is_constant(by) => {
            from == counter.into() || goes_back(from)
        }
        (Some(Mov), &[from]) => goes_back(from),
        _ => false,
    }
}

#[test]
fn a_crate_is_not_exempt_for_its_name() {
    let has_open_loop = |name: &str| {
        let ptx = format!(".func {name}()\n{{\n$AGAIN: bra.uni $AGAIN;\n}}");
        !open_loops(&crate::ptx::sample::functions(&ptx)[0]).is_empty()
    };
    let names = ["_RNvC15warpweft_device4walk", "warpweft_claim", "_RNvC13warpweft_mine4walk"];
    assert_eq!(names.map(has_open_loop), [false, false, true]);
}
