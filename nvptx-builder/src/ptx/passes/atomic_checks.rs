//! Finds where two different `atomic` operations might meet on one element, and checks them there.
//!
//! Each operation follows a `Claim` note, and its address comes from a labelled buffer or array. Most
//! claims are dropped, since all with their label have one operation, or are on other elements. The
//! rest become calls that enter them in the kernel's ledger.

use std::mem::offset_of;

use warpweft_device::abi::notes::Note;
use warpweft_device::abi::{Header, Ledger};

use crate::ptx::analysis::{Definitions, Facts};
use crate::ptx::ir::{Code, Function, Instruction, Mnemonic, Op, Operand, Type, ptx};
use crate::ptx::library::{Library, NOTED_LEDGER, NOTED_PHASES};

/// The device library's function, and where the operation is among a call's operands.
const CLAIM: &str = "warpweft_claim";
const OPERATION: usize = 5;
const LEDGER_WORDS: [usize; 2] = [offset_of!(Ledger, address), offset_of!(Ledger, entries)];

/// What a value may be.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// Nothing that is computed from a labelled pointer, though it may have been loaded.
    Other(Option<i64>),
    /// So many bytes past the pointer with this label.
    Labelled(u64, Option<i64>),
    /// The null that stands for `None`, or a value that is never read.
    Nothing,
    Anything,
}
use Origin::*;

#[derive(Clone, Copy)]
struct Claim {
    element: Origin,
    /// `None` if the code computes it.
    operation: Option<u64>,
}

impl Origin {
    fn either(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Nothing, Other(_)) | (Other(_), Nothing | Other(_)) => Other(None),
            (Nothing, known) | (known, Nothing) => known,
            (Labelled(first, _), Labelled(second, _)) if first == second => Labelled(first, None),
            _ => Anything,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Labelled(label, offset), Other(more)) | (Other(more), Labelled(label, offset)) => {
                Labelled(label, offset.zip(more).map(|(offset, more)| offset.wrapping_add(more)))
            }
            (Labelled(label, _), Nothing) | (Nothing, Labelled(label, _)) => Labelled(label, None),
            (Other(_) | Nothing, Other(_) | Nothing) => Other(None),
            _ => Anything,
        }
    }

    fn of_values(function: &Function, definitions: &Definitions) -> Facts<Self> {
        let of_literal = |operand| match operand {
            Operand::Integer(0) | Operand::Undefined => Nothing,
            Operand::Integer(number) => Other(Some(number)),
            _ => Other(None),
        };
        let of_results = |instruction: &Instruction, facts: &Facts<Self>| {
            let operand = |position: usize| facts.get(instruction.operands[position]);
            Some(match (instruction.note(), instruction.mnemonic()) {
                (Some(Note::AtomicBuffer { label, .. } | Note::AtomicArray { label, .. }), _) => {
                    let label = definitions.constant(function, label);
                    label.map_or(Anything, |label| Labelled(label, Some(0)))
                }
                _ if instruction.copied().is_some() => operand(0)?,
                (_, Some(Mnemonic::Add)) => operand(0)?.plus(operand(1)?),
                (_, Some(Mnemonic::MadLo | Mnemonic::MadWide)) => operand(2)?.plus(Other(None)),
                (_, Some(Mnemonic::Selp)) => operand(0)?.either(operand(1)?),
                _ => Other(None),
            })
        };
        Facts::solve(function, of_literal, of_results, Self::either)
    }
}

impl Claim {
    fn may_clash_with(self, other: Self) -> bool {
        let are_apart = match (self.element, other.element) {
            (Labelled(first, Some(here)), Labelled(second, Some(there))) if first == second => {
                here != there
            }
            (Labelled(first, _), Labelled(second, _)) => first != second,
            _ => false,
        };
        !are_apart && (self.operation.is_none() || self.operation != other.operation)
    }
}

/// Returns whether the kernel needs a ledger. Unless it `has_ledger`, the runtime launches it only
/// where no claims can clash.
pub fn check_in_kernel(kernel: &mut Function, has_ledger: bool, library: &Library) -> bool {
    let (is_called, counts_phases) =
        (library.is_used_by(kernel, CLAIM), library.is_used_by(kernel, NOTED_PHASES));
    if !is_called && !kernel.instructions().any(is_about_atomics) {
        return false;
    }
    let definitions = Definitions::of(kernel);
    let origins = Origin::of_values(kernel, &definitions);
    let claim_of = |instruction: &Instruction| match instruction.note()? {
        Note::Claim { element, operation, .. } | Note::ClaimInTeam { element, operation, .. } => {
            Some(Claim {
                element: origins.get(element).unwrap_or(Anything),
                operation: definitions.constant(kernel, operation),
            })
        }
        _ => None,
    };
    let own: Vec<_> = kernel.instructions().filter_map(claim_of).collect();
    let all: Vec<_> =
        library.callees_of(kernel).flat_map(called_claims).chain(own.iter().copied()).collect();
    let is_contested = |claim: &Claim| has_ledger && all.iter().any(|it| it.may_clash_with(*claim));
    let needs_ledger = all.iter().any(is_contested);
    let mut kept = own.iter().map(is_contested);
    lower(kernel, needs_ledger || counts_phases, || kept.next() == Some(true));
    if needs_ledger || is_called || counts_phases {
        let has_phases = library.is_used_by(kernel, NOTED_PHASES);
        kernel.prepend(|code| start(code, needs_ledger, has_phases));
    }
    needs_ledger
}

/// A function cannot tell what its callers do, so it keeps every claim.
pub fn check_in_callee(function: &mut Function) {
    if function.instructions().any(is_about_atomics) {
        lower(function, true, || true);
    }
}

fn is_about_atomics(instruction: &Instruction) -> bool {
    use Note::*;
    matches!(
        instruction.note(),
        Some(AtomicBuffer { .. } | AtomicArray { .. } | Claim { .. } | ClaimInTeam { .. })
    )
}

fn called_claims(function: &Function) -> impl Iterator<Item = Claim> {
    let is_claim = |it: &&Instruction| {
        matches!(it.op, Op::Call(_)) && function.names_in(it).next() == Some(CLAIM)
    };
    let calls = function.instructions().filter(is_claim);
    calls.map(|call| Claim {
        element: Anything,
        operation: Definitions::of(function).constant(function, call.operands[OPERATION]),
    })
}

/// Leaves the ledger, or an empty one, where each claim finds it.
fn start(code: &mut Code, needs_ledger: bool, has_phases: bool) {
    let parameter = code.function.signature.parameters[0].name.clone();
    let (parameter, noted) = (code.function.symbol(&parameter), code.shared_address(NOTED_LEDGER));
    for offset in LEDGER_WORDS {
        let given = ptx!("ld.param.b64", parameter).at(offset_of!(Header, ledger) + offset);
        let word = code.value(if needs_ledger { given } else { ptx!("mov.b64", 0) });
        code.push(ptx!("st.shared.b64", noted, word).at(offset));
    }
    if has_phases {
        let count = code.own_shared_word(NOTED_PHASES);
        code.push(ptx!("st.shared.b64", count, 0));
    }
}

/// `is_kept` is asked about each claim in turn.
fn lower(function: &mut Function, counts_phases: bool, mut is_kept: impl FnMut() -> bool) {
    let phases = |code: &mut Code| {
        let count = code.own_shared_word(NOTED_PHASES);
        (count, code.value(ptx!("ld.shared.b64", count)))
    };
    let enter = |code: &mut Code, [element, phase, operation, location]: [Operand; 4]| {
        let noted = code.shared_address(NOTED_LEDGER);
        let [address, entries] =
            LEDGER_WORDS.map(|offset| code.value(ptx!("ld.shared.b64", noted).at(offset)));
        let mut arguments = [address.into(), entries.into(), element, phase, operation, location]
            .map(|it| (Type::B64, it));
        arguments[OPERATION - 1].0 = Type::B32;
        let is_checked = code.value(ptx!("setp.ne.u64", entries, 0));
        code.only_if(is_checked, |code| {
            let call = code.call(CLAIM, &arguments, None);
            code.push(call);
        });
    };
    function.rewrite(|code, instruction| match instruction.note() {
        Some(Note::AtomicBuffer { pointer, .. }) => code.copy(instruction.results[0], pointer),
        Some(Note::AtomicArray { pointer, .. }) => {
            if counts_phases {
                let (count, so_far) = phases(code);
                let next = code.value(ptx!("add.u64", so_far, 1));
                code.push(ptx!("st.shared.b64", count, next));
            }
            code.copy(instruction.results[0], pointer);
        }
        Some(Note::Claim { .. } | Note::ClaimInTeam { .. }) if !is_kept() => {}
        Some(Note::Claim { element, operation, location }) => {
            enter(code, [element, 0.into(), operation, location])
        }
        Some(Note::ClaimInTeam { element, operation, location }) => {
            let phase = phases(code).1.into();
            enter(code, [element, phase, operation, location]);
        }
        _ => code.push(instruction),
    });
    function.simplify();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::{Sample, library};

    /// How many of the claims stay. `%rd1` and `%rd2` are two buffers, and `%rd3` is loaded.
    fn checked(claims: [(&str, u32); 2]) -> usize {
        let claims = claims.map(|(element, operation)| {
            format!("add.s64 %rd4, {element}; warpweft.claim %rd4, {operation}, 0;")
        });
        let sample = Sample::generic(&format!(
            "warpweft.atomic_buffer %rd1, %out, 1; warpweft.atomic_buffer %rd2, %table, 2;
            ld.b64 %rd3, [%keys]; {}",
            claims.concat()
        ));
        sample.after(|kernel| check_in_kernel(kernel, true, &library(""))).count(CLAIM)
    }

    #[test]
    fn claims_that_cannot_clash_are_dropped() {
        assert_eq!(checked([("%rd1, %i", 1), ("%rd1, %rd3", 1)]), 0);
        assert_eq!(checked([("%rd1, %i", 1), ("%rd2, %i", 2)]), 0);
        assert_eq!(checked([("%rd1, 4", 1), ("%rd1, 8", 2)]), 0);
    }

    #[test]
    fn the_rest_are_checked() {
        assert_eq!(checked([("%rd1, 4", 1), ("%rd1, 4", 2)]), 2);
        assert_eq!(checked([("%rd1, 4", 1), ("%rd1, %i", 2)]), 2);
        assert_eq!(checked([("%rd1, 4", 1), ("%rd3, 8", 2)]), 2);
    }
}
