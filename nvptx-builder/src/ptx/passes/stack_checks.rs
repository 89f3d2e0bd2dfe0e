//! Sizes a thread's stack where the assembler cannot, and turns an overflow into a fault.
//!
//! The assembler adds up the frames of direct calls, but cannot follow a pointer or bound recursion. A
//! kernel that may recurse notes how far down its stack may grow. Each function on a cycle of calls
//! compares with that as it starts, and a margin below holds whatever it calls before the next check.

use std::collections::{HashMap, HashSet};

use petgraph::graphmap::DiGraphMap;
use warpweft_device::abi::Fault;

use super::panics;
use crate::ptx::ir::{Function, Op, Space, ptx};
use crate::ptx::library::{Library, NOTED_STACK_FLOOR};

/// For the registers that each of a chain of calls saves or spills.
const SLACK_BYTES: u32 = 2048;

fn is_formatting(function: &Function) -> bool {
    let path = function.signature.path();
    path.contains("core::fmt") || path.contains("core::num")
}

/// The positions of the functions that may call themselves, directly or not.
pub fn recursive(functions: &[Function]) -> HashSet<usize> {
    // Any panic leads to formatting, which may panic, but a second panic ends the thread.
    let returning = || functions.iter().enumerate().filter(|(_, it)| !it.signature.never_returns);
    let by_name: HashMap<_, _> = returning().map(|(at, it)| (&*it.signature.name, at)).collect();
    let (mut calls, pointer) = (DiGraphMap::<usize, ()>::new(), functions.len());
    for (caller, function) in returning() {
        for call in function.instructions().filter(|it| matches!(it.op, Op::Call(_))) {
            calls
                .extend(function.names_in(call).filter_map(|it| Some((caller, *by_name.get(it)?))));
        }
        if !is_formatting(function) {
            // A table of methods may point at any of them.
            calls.add_edge(pointer, caller, ());
            calls.extend(function.calls_through_pointers().then_some((caller, pointer)));
        }
    }
    let cycles = petgraph::algo::kosaraju_scc(&calls).into_iter();
    let cycles = cycles.filter(|cycle| cycle.len() > 1 || calls.contains_edge(cycle[0], cycle[0]));
    let mut found: HashSet<_> = cycles.flatten().collect();
    found.remove(&pointer);
    found
}

pub fn check_on_entry(function: &mut Function) {
    function.prepend(|code| {
        let (now, floor) =
            (code.value(ptx!("stacksave.u64")), code.shared_address(NOTED_STACK_FLOOR));
        let floor = code.value(ptx!("ld.shared.b64", floor));
        let is_too_deep = code.value(ptx!("setp.lt.s64", now, floor));
        code.leave_if(is_too_deep, |code| panics::record_in_callee(code, Fault::OUT_OF_STACK));
    });
}

/// Lets recursion take so many `bytes`. Returns the stack that a thread needs, unless the assembler can tell.
pub fn bound(kernel: &mut Function, bytes: u32, library: &Library) -> Option<u32> {
    let is_checked = library.is_used_by(kernel, NOTED_STACK_FLOOR);
    if is_checked {
        // Each thread has a stack of its own, at the same addresses.
        kernel.prepend(|code| {
            let (top, noted) =
                (code.value(ptx!("stacksave.u64")), code.shared_address(NOTED_STACK_FLOOR));
            let floor = code.value(ptx!("sub.s64", top, bytes));
            code.push(ptx!("st.shared.b64", noted, floor));
        });
    }
    let functions: Vec<_> = library.callees_of(kernel).chain([&*kernel]).collect();
    if !is_checked && !functions.iter().any(|function| function.calls_through_pointers()) {
        return None;
    }
    let frame = |function: &&Function| Space::Local.bytes_among(&function.variables);
    let (formatting, rest): (Vec<_>, Vec<_>) =
        functions.into_iter().partition(|it| is_formatting(it));
    let mut formatting: Vec<_> = formatting.iter().map(frame).collect();
    formatting.sort_unstable();
    // Showing a float takes two large frames, one inside the other.
    let frames = formatting.into_iter().rev().take(2).chain(rest.iter().map(frame));
    Some(frames.sum::<u32>() + SLACK_BYTES + if is_checked { bytes } else { 0 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::functions;

    fn calling(name: &str, callee: &str) -> String {
        format!(".func {name}()\n{{\n{{ call.uni {callee}, (); }}\nret;\n}}\n")
    }

    #[test]
    fn only_the_functions_on_a_cycle_are_checked() {
        let calls = [("a", "b"), ("b", "c"), ("c", "b"), ("d", "d"), ("e", "vprintf")];
        let module: String = calls.map(|(name, callee)| calling(name, callee)).concat();
        assert_eq!(recursive(&functions(&module)), [1, 2, 3].into());
    }
}
