//! Checks what every pass must keep true.

use anyhow::{Result, bail, ensure};

use super::analysis::Dominators;
use super::ir::{BlockId, Class, Function, Op, Operand, Value};

/// Each value has one definition, which every path to each of its uses passes. Edges fit their blocks.
pub fn verify(function: &Function) -> Result<()> {
    // A parameter is at position zero, and the instructions follow.
    let mut definitions: Vec<Option<(BlockId, usize)>> = function.for_each_value(None);
    for (id, block) in function.blocks.iter().enumerate() {
        let results = block.code.iter().map(|instruction| &instruction.results);
        for (position, values) in [&block.parameters].into_iter().chain(results).enumerate() {
            for value in values {
                let earlier = definitions[value.index()].replace((id, position));
                ensure!(earlier.is_none(), "{value:?} is defined twice, once in block {id}");
            }
        }
    }
    ensure!(function.blocks[0].parameters.is_empty(), "the entry has parameters");
    let dominators = Dominators::of(function);
    for id in function.forward_order() {
        let block = &function.blocks[id];
        let reaches = |position: usize, used: Value| match definitions[used.index()] {
            Some((home, earlier)) if home == id && earlier <= position => Ok(()),
            Some((home, _)) if home != id && dominators.dominates(home, id) => Ok(()),
            _ => bail!("block {id} can use {used:?} before its definition"),
        };
        let is_predicate = |value: Value| function.class(value) == Class::Predicate;
        for (position, instruction) in block.code.iter().enumerate() {
            instruction.uses().try_for_each(|used| reaches(position, used))?;
            if let Some(guard) = &instruction.guard {
                let fits = guard.otherwise.len() == instruction.results.len();
                ensure!(fits && is_predicate(guard.predicate), "block {id} has a malformed guard");
            }
            let has_result = instruction.mnemonic().map(|mnemonic| mnemonic.has_result());
            ensure!(
                has_result != Some(instruction.results.is_empty()),
                "{instruction:?} has the wrong results"
            );
        }
        block.exit.uses().try_for_each(|used| reaches(block.code.len(), used))?;
        ensure!(block.exit.predicate().is_none_or(is_predicate), "block {id} branches on a number");
        for edge in block.exit.edges() {
            let parameters = &function.blocks[edge.to].parameters;
            let fits = |(parameter, argument): (&Value, &Operand)| {
                argument
                    .value()
                    .is_none_or(|value| function.class(value) == function.class(*parameter))
            };
            ensure!(
                edge.to != 0
                    && parameters.len() == edge.arguments.len()
                    && parameters.iter().zip(&edge.arguments).all(fits),
                "the edge from block {id} does not fit block {}",
                edge.to
            );
        }
    }
    Ok(())
}

/// The same, and no note is left, not even in text that was not understood.
pub fn verify_finished(function: &Function) -> Result<()> {
    for instruction in function.instructions() {
        if let Op::Note(kind) = instruction.op {
            bail!("the note {kind:?} is left");
        }
        if let Some(note) =
            function.names_in(instruction).find(|name| name.starts_with("warpweft."))
        {
            bail!("the note `{note}` was not understood");
        }
    }
    verify(function)
}
