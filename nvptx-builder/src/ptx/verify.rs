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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    fn problem(spoil: impl FnOnce(&mut Function)) -> String {
        let mut kernel = Sample::new("get %rd1, keys, %i; put %rd1").0;
        spoil(&mut kernel);
        verify(&kernel).unwrap_err().to_string()
    }

    #[test]
    fn a_definition_must_be_the_only_one_and_reach_its_uses() {
        assert!(problem(|it| it.blocks[0].code.reverse()).contains("before its definition"));
        assert!(problem(|it| it.blocks[0].code.extend_from_within(..1)).contains("twice"));
        let to_one_side = |kernel: &mut Function| {
            let (side, code) =
                (kernel.blocks[0].exit.edges()[0].to, kernel.blocks[0].code.remove(0));
            kernel.blocks[side].code.insert(0, code);
        };
        assert!(problem(to_one_side).contains("before its definition"));
        let argument =
            |it: &mut Function| it.blocks[0].exit.edges_mut()[0].arguments.push(1.into());
        assert!(problem(argument).contains("does not fit"));
    }

    #[test]
    fn no_note_may_be_left_even_in_unknown_text() {
        let left = |body| {
            let sample = Sample::new(body).after(crate::ptx::passes::note_lowering::lower);
            verify_finished(&sample.0).map_err(|error| error.to_string())
        };
        assert_eq!(left("warpweft.item %i; put %i"), Ok(()));
        assert_eq!(left("warpweft.has_followed"), Err("the note HasFollowed is left".into()));
        assert!(left("warpweft.newer %i").unwrap_err().contains("not understood"));
    }
}
