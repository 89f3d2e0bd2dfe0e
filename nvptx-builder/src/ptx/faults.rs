//! Keeps panic formatting out of kernels.
//!
//! A call that never returns becomes a record of its callee and arguments, and an exit. If that
//! ever happens, the runtime launches `warpweft_describe`, which makes the call for real. Only a
//! call whose arguments may point into the thread's stack has to be made on the spot.

use std::mem::offset_of;

use warpweft_device::abi::Fault;

use super::function::{Block, Exit, Function};
use super::instruction::{Instruction, ptx};
use super::module::Module;

/// How the frame and each thread's item reach the panic handler across a real call.
pub const DECLARATIONS: &str = "\
.shared .align 8 .b64 warpweft_noted_frame;
.shared .align 8 .b64 warpweft_noted_items[1024];";
const ITEM_ADDRESS: &str = ".reg .b32 at, thread; mov.u32 at, warpweft_noted_items; mov.u32 thread, %tid.x; mad.lo.u32 at, thread, 8, at;";

const REPLAY: &str = "warpweft.replay";
const MOST_ARGUMENTS: usize = 8;
/// Panics of `core` and of the device library that take only numbers and a location.
const STACK_FREE: [&str; 4] =
    ["outside_grid", "panic_bounds_check", "slice_index_fail", "panic_const"];

pub fn lower_recall(ptx: &str) -> String {
    let lower = |line: &str| match line
        .contains("warpweft.recall")
        .then(|| Instruction::parse(line).operands)
        .as_deref()
    {
        Some([frame, item]) => format!(
            "\t{{ {ITEM_ADDRESS} ld.shared.b64 {frame}, [warpweft_noted_frame]; ld.shared.b64 {item}, [at]; }}\n"
        ),
        _ => format!("{line}\n"),
    };
    ptx.lines().map(lower).collect()
}

/// The functions whose calls a group's kernels defer, with the widths of their parameters.
#[derive(Default)]
pub struct Deferred(Vec<(String, Vec<u32>)>);

impl Deferred {
    pub fn rewrite_calls(&mut self, kernel: &mut Function, module: &Module) {
        let has_stack =
            kernel.declarations.iter().any(|declaration| declaration.starts_with(".local"));
        // A function's address would mean nothing in the module that makes the call.
        let moves = kernel
            .instructions()
            .flat_map(|outer| outer.inner().into_iter().chain([outer.clone()]))
            .filter(|inner| inner.operation() == "mov");
        let names_code =
            moves.flat_map(|inner| inner.operands).any(|operand| module.points_at_code(&operand));

        for block in &mut kernel.blocks {
            let Some(Call { position, callee, arguments }) =
                deferrable(block, has_stack || names_code, module)
            else {
                continue;
            };
            let signature = (callee, arguments.iter().map(|(bits, _)| *bits).collect());
            let number = self.0.iter().position(|known| *known == signature).unwrap_or_else(|| {
                self.0.push(signature);
                self.0.len() - 1
            });
            // LLVM computes some arguments inside the call's scope.
            let preparation = block.code[position].inner().into_iter().filter(Instruction::is_pure);
            block.code.splice(position.., preparation);
            block.code.extend(record(Fault::DEFERRED as usize + number, &arguments));
            block.exit = Exit::Stop;
        }
        kernel.prune();
        lower_notes(kernel);
    }

    pub fn write_replay(&self, describe: &mut Function, module: &Module) -> Option<()> {
        let note = describe.instructions().find(|instruction| instruction.opcode == REPLAY)?;
        let known = self.0.iter().enumerate();
        let calls: Vec<_> = known
            .filter(|(_, (callee, _))| module.never_returns(callee))
            .map(|(number, (callee, widths))| replayed_call(note, number, callee, widths))
            .collect();
        describe.rewrite(|_, instruction| {
            if instruction.opcode == REPLAY { calls.clone() } else { vec![instruction] }
        });
        lower_notes(describe);
        Some(())
    }
}

/// Calls `callee` with the recorded arguments, if the replay `note` holds its `number`.
fn replayed_call(note: &Instruction, number: usize, callee: &str, widths: &[u32]) -> Instruction {
    let (recorded, arguments) = (&note.operands[0], &note.operands[1]);
    let store = |(index, bits): (usize, &u32)| {
        let offset = 8 * index;
        format!(
            ".reg .b{bits} value{index}; .param .b{bits} param{index}; \
            ld.b{bits} value{index}, [{arguments}+{offset}]; \
            st.param.b{bits} [param{index}], value{index}; "
        )
    };
    let stores: String = widths.iter().enumerate().map(store).collect();
    let parameters: Vec<_> = (0..widths.len()).map(|index| format!("param{index}")).collect();
    ptx!(
        "{{ .reg .pred other; setp.ne.u32 other, {recorded}, {number}; @other bra next; \
        {stores}call.uni {callee}, ({}); next: }}",
        parameters.join(", ")
    )
}

fn call_in(instruction: &Instruction) -> Option<Instruction> {
    instruction.inner().into_iter().find(|inner| inner.operation() == "call")
}

struct Call {
    position: usize,
    callee: String,
    /// The width and the value of each.
    arguments: Vec<(u32, String)>,
}

/// The panic that `block` ends in, if it can be made later.
fn deferrable(block: &Block, has_local_pointers: bool, module: &Module) -> Option<Call> {
    let position = block.code.iter().rposition(|instruction| call_in(instruction).is_some())?;
    let callee = call_in(&block.code[position])?
        .operands
        .into_iter()
        .next()
        .filter(|callee| module.never_returns(callee))?;
    if has_local_pointers && !STACK_FREE.iter().any(|name| callee.contains(name)) {
        return None;
    }
    let inner = block.code[position].inner();
    let is_understood =
        |line: &Instruction| line.is_pure() || ["", "st", "call"].contains(&line.operation());
    inner.iter().all(is_understood).then_some(())?;
    let declared = inner.iter().filter(|line| line.opcode == ".param");
    let arguments = declared.enumerate().map(|(index, declaration)| {
        let store = inner.iter().find(|line| {
            line.operation() == "st" && line.operands[0] == format!("[param{index}]")
        })?;
        let is_word = [32, 64].contains(&store.bits())
            && declaration.operands[0].starts_with(&format!(".b{}", store.bits()));
        is_word.then(|| (store.bits(), store.operands[1].clone()))
    });
    let arguments: Vec<_> = arguments.collect::<Option<_>>()?;
    (arguments.len() <= MOST_ARGUMENTS).then_some(Call { position, callee, arguments })
}

/// The first thread to get here writes the fault. Each panic has a copy, since the assembler would
/// make a warp's lanes meet again at a shared one, and not where they go on working.
fn record(state: usize, arguments: &[(u32, String)]) -> Vec<Instruction> {
    let store = |offset: usize, bits: u32, value: &str| {
        ptx!("@%first st.global.b{bits} [%frame+{offset}], {value}")
    };
    let at = offset_of!(Fault, state);
    let claim = [
        ptx!("atom.relaxed.gpu.global.cas.b32 %state, [%frame+{at}], 0, {state}"),
        ptx!("setp.eq.u32 %first, %state, 0"),
        store(offset_of!(Fault, item), 64, "%item"),
    ];
    let arguments = arguments.iter().enumerate().map(|(index, (bits, value))| {
        store(offset_of!(Fault, arguments) + 8 * index, *bits, value)
    });
    claim.into_iter().chain(arguments).chain([ptx!("exit")]).collect()
}

fn lower_notes(kernel: &mut Function) {
    kernel.declarations.extend([
        ".reg .b64 %frame, %item;".into(),
        ".reg .b32 %state;".into(),
        ".reg .pred %first;".into(),
    ]);
    kernel.rewrite(|_, instruction| match instruction.opcode.strip_prefix("warpweft.") {
        Some(note @ ("frame" | "item")) => vec![ptx!("mov.b64 %{note}, {}", instruction.operands[0])],
        _ if call_in(&instruction).is_some() => {
            vec![ptx!("{{ {ITEM_ADDRESS} st.shared.b64 [warpweft_noted_frame], %frame; st.shared.b64 [at], %item; }}"), instruction]
        }
        _ => vec![instruction],
    });
}
