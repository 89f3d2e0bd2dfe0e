//! Keeps panic formatting out of kernels, and tells a panic its frame and its work-item.
//!
//! A call that never returns becomes a record of its callee and arguments, and an exit. If that ever
//! happens, the runtime launches `warpweft_describe`, which makes the call for real. By then the
//! kernel's stack and shared memory are gone, its buffers may be, and its functions are in another
//! module. So a call is made on the spot unless each argument is a number or points at static data.

use std::mem::offset_of;

use warpweft_device::abi::Fault;
use warpweft_device::abi::notes::{Note, NoteKind};

use crate::ptx::analysis::{Facts, Provenance};
use crate::ptx::ir::{
    Call, Class, Code, Exit, Function, Instruction, Op, Operand, Slot, Value, path_of, ptx,
};
use crate::ptx::library::{Library, NOTED_FRAME, NOTED_ITEMS};

const MOST_ARGUMENTS: usize = 8;
/// The paths of panics that take only numbers and a location, even if a number is a pointers' difference.
const NUMERIC: [&str; 4] = [
    "core::panicking::panic_bounds_check",
    "core::panicking::panic_const::",
    "core::slice::index::slice_index_fail",
    "warpweft_device::grid::outside_grid_",
];

/// The calls that a crate's kernels defer: each function, with each form of its call.
#[derive(Default)]
pub struct Deferred(Vec<(String, Call)>);

/// The variables that hold the latest notes.
#[derive(Clone, Copy)]
struct Noted {
    frame: Value,
    item: Value,
}

impl Deferred {
    pub fn lower(&mut self, kernel: &mut Function, library: &Library) {
        let (transient, noted) = (transient_values(kernel, library), Noted::in_kernel(kernel));
        kernel.rewrite(|code, instruction| {
            // Later passes may ask for the frame too.
            if instruction.is_note(NoteKind::Frame) {
                code.push(instruction.clone());
            }
            let callee = code.function.names_in(&instruction).next().map(String::from);
            let (Op::Call(call), Some(callee)) = (&instruction.op, callee) else {
                return noted.lower(code, instruction, true);
            };
            let arguments = || call.arguments.iter().zip(&instruction.operands[1..]);
            let is_lasting = |(slot, argument): (&Slot, &Operand)| {
                slot.ty.bits() < 64 || !transient.has(*argument)
            };
            if !library.never_returns(&callee)
                || call.arguments.len() > MOST_ARGUMENTS
                || !(is_numeric(&callee) || arguments().all(is_lasting))
            {
                let may_panic = library.may_panic(&callee);
                return noted.lower(code, instruction, may_panic);
            }
            // Calls of one function differ in the order of their arguments, and in which they leave out.
            let is_alike = |(known, form): &(String, Call)| {
                *known == callee && form.arguments == call.arguments
            };
            let number = self.0.iter().position(is_alike).unwrap_or_else(|| {
                self.0.push((callee, (**call).clone()));
                self.0.len() - 1
            });
            noted.record(
                code,
                Fault::DEFERRED + number as u32,
                arguments().map(|(slot, it)| (slot.ty.text(), *it)),
            );
            let unreachable = code.new_block();
            code.end(Exit::Stop, unreachable);
        });
        kernel.restore_ssa();
    }

    /// Makes `describe` call whichever function its `Replay` note names.
    pub fn write_replay(&self, describe: &mut Function) {
        let noted = Noted::in_kernel(describe);
        describe.rewrite(|code, instruction| {
            let Some(Note::Replay { callee: recorded, arguments }) = instruction.note() else {
                return noted.lower(code, instruction, true);
            };
            for (number, (callee, call)) in (0u32..).zip(&self.0) {
                let is_this = code.value(ptx!("setp.eq.u32", recorded, number));
                code.leave_if(is_this, |code| {
                    let mut operands = vec![code.function.symbol(callee).into()];
                    for (position, slot) in call.arguments.iter().enumerate() {
                        let load = ptx!(&*format!("ld.{}", slot.ty.text()), arguments);
                        operands.push(code.value(load.at(8 * position)).into());
                    }
                    noted.lower(
                        code,
                        Instruction::new(Op::Call(call.clone().into()), operands),
                        true,
                    );
                });
            }
        });
        describe.restore_ssa();
    }
}

/// Has a function that kernels call find the frame and the item where they left them.
pub fn lower_in_callee(function: &mut Function) {
    let has = |kind| function.instructions().any(|instruction| instruction.is_note(kind));
    let changes_them = has(NoteKind::Frame) || has(NoteKind::Item);
    if changes_them || has(NoteKind::CurrentFrame) || has(NoteKind::CurrentItem) {
        let noted = function.prepend(Noted::in_callee);
        function.rewrite(|code, instruction| noted.lower(code, instruction, changes_them));
        function.restore_ssa();
    }
}

/// Records a fault that needs no message.
pub fn record_in_callee(code: &mut Code, state: u32) {
    Noted::in_callee(code).record(code, state, [].into_iter());
}

/// Lowers a kernel's last notes about its frame.
pub fn resolve_frames(kernel: &mut Function) {
    let frame = kernel.new_variable(Class::Bits64);
    kernel.rewrite(|code, instruction| match instruction.note() {
        Some(Note::Frame { frame: noted }) => code.copy(frame, noted),
        Some(Note::CurrentFrame {}) => code.copy(instruction.results[0], frame),
        _ => code.push(instruction),
    });
    kernel.restore_ssa();
}

fn is_numeric(callee: &str) -> bool {
    let path = path_of(callee);
    NUMERIC.iter().any(|start| path.starts_with(start))
}

/// The values that may point at something which does not outlast the kernel.
fn transient_values(kernel: &Function, library: &Library) -> Facts<bool> {
    let provenance = Provenance::of_values(kernel);
    Facts::marks(kernel, |instruction, marks| {
        let is_plain_data = instruction.mnemonic().is_some_and(|mnemonic| mnemonic.has_address())
            && (instruction.is_pure()
                || provenance.get(instruction.operands[0]).is_some_and(Provenance::is_buffer));
        match instruction.op {
            _ if is_plain_data || kernel.class(instruction.results[0]) == Class::Predicate => false,
            Op::Known(_) => {
                marks.has_any_use_of(instruction)
                    || !kernel.names_in(instruction).all(|name| library.is_static_data(name))
            }
            Op::Note(NoteKind::TruncateF32 | NoteKind::TruncateF64) => false,
            Op::Note(_) | Op::Call(_) | Op::Opaque(_) => true,
        }
    })
}

impl Noted {
    fn in_kernel(kernel: &mut Function) -> Self {
        Self { frame: kernel.new_variable(Class::Bits64), item: kernel.new_variable(Class::Bits64) }
    }

    fn in_callee(code: &mut Code) -> Self {
        let (frame, item) = Self::addresses(code);
        let [frame, item] = [frame, item].map(|it| code.value(ptx!("ld.shared.b64", it)));
        Self { frame, item }
    }

    /// Where the frame, and this thread's item, are during a call.
    fn addresses(code: &mut Code) -> (Value, Value) {
        (code.shared_address(NOTED_FRAME), code.own_shared_word(NOTED_ITEMS))
    }

    /// With `tells_callee`, a call is preceded by what a panic inside it needs.
    fn lower(self, code: &mut Code, mut instruction: Instruction, tells_callee: bool) {
        match instruction.note() {
            Some(Note::Frame { frame }) => return code.copy(self.frame, frame),
            Some(Note::CurrentFrame {}) => return code.copy(instruction.results[0], self.frame),
            Some(Note::CurrentItem {}) => return code.copy(instruction.results[0], self.item),
            Some(Note::Item { item }) => {
                code.copy(self.item, item);
                // It still marks where an item starts.
                instruction.operands[0] = Operand::Undefined;
            }
            _ if tells_callee && matches!(instruction.op, Op::Call(_)) => {
                let (frame, item) = Self::addresses(code);
                code.push(ptx!("st.shared.b64", frame, self.frame));
                code.push(ptx!("st.shared.b64", item, self.item));
            }
            _ => {}
        }
        code.push(instruction);
    }

    /// The first thread to get here writes the fault. Each panic has a copy, since the assembler would
    /// make a warp's lanes meet again at a shared one, and not where they go on working.
    fn record<'a>(
        self,
        code: &mut Code,
        state: u32,
        arguments: impl Iterator<Item = (&'a str, Operand)>,
    ) {
        let claim = ptx!("atom.relaxed.gpu.global.cas.b32", self.frame, 0, state);
        let old = code.value(claim.at(offset_of!(Fault, state)));
        let is_first = code.value(ptx!("setp.eq.u32", old, 0));
        code.push(
            ptx!("st.global.b64", self.frame, self.item).at(offset_of!(Fault, item)).when(is_first),
        );
        for (position, (ty, argument)) in arguments.enumerate() {
            let store = ptx!(&*format!("st.global.{ty}"), self.frame, argument);
            code.push(store.at(offset_of!(Fault, arguments) + 8 * position).when(is_first));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::{Sample, library};

    const LIBRARY: &str = ".global .align 1 .b8 text[2] = {104, 105};
        .func fail(.param .b64 first, .param .b64 second) .noreturn
        {
        trap;
        }";

    /// Whether a call of `fail` with these `stores` of its arguments is deferred.
    fn defers(deferred: &mut Deferred, code: &str, stores: [&str; 2]) -> bool {
        let sample = Sample::new(&format!(
            "warpweft.frame %frame; {code} {{ .param .b64 a; .param .b64 b;
            st.param.b64 {}; st.param.b64 {}; call.uni fail, (a, b); }} trap",
            stores[0], stores[1]
        ));
        sample.after(|kernel| deferred.lower(kernel, &library(LIBRARY))).count("call") == 0
    }

    #[test]
    fn a_panic_is_deferred_only_if_its_arguments_outlast_the_kernel() {
        let defers = |code| defers(&mut Deferred::default(), code, ["[a], %rd1", "[b], %i"]);
        assert!(defers("get %rd1, keys, %i;") && defers("cvta.global.u64 %rd1, text;"));
        let on_the_stack = ".local .align 8 .b8 depot[8]; cvta.local.u64 %rd1, depot;";
        for pointer in [on_the_stack, "warpweft.shared %rd1;", "add.s64 %rd1, %keys, 4;"] {
            assert!(!defers(pointer), "{pointer}");
        }
    }

    #[test]
    fn each_order_of_arguments_has_a_replay_of_its_own() {
        let mut deferred = Deferred::default();
        for stores in [["[a], 1", "[b], 2"], ["[b], 2", "[a], 1"], ["[a], 3", "[b], 4"]] {
            assert!(defers(&mut deferred, "", stores));
        }
        assert_eq!(deferred.0.len(), 2);
    }
}
