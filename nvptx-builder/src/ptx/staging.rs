//! Gives each warp the shared memory through which it stores wide elements, if that is not too much.

use super::function::Function;
use super::instruction::{Instruction, ptx};
use super::{loops, tally};

const NOTE: &str = "warpweft.staging";
/// For a block. With the reductions' cells, it stays under the 48 KiB that a kernel may declare.
const MOST_BYTES: u32 = 40 * 1024;
/// The same, where other passes may want shared memory too.
const MOST_BYTES_BESIDE_OTHERS: u32 = 24 * 1024;

pub fn make_room(kernel: &mut Function, threads: u32) {
    let has_others = kernel
        .instructions()
        .any(|note| [tally::START, loops::TRIP].contains(&note.opcode.as_str()));
    let most = if has_others { MOST_BYTES_BESIDE_OTHERS } else { MOST_BYTES };
    let fitting = |note: &Instruction| {
        let bytes: u32 = note.operands.get(1).filter(|_| note.opcode == NOTE)?.parse().ok()?;
        (bytes * threads <= most).then_some(bytes)
    };
    let widest = kernel.instructions().filter_map(fitting).max();
    kernel
        .declarations
        .extend(widest.map(|bytes| format!(".shared .align 4 .b8 staging[{}];", bytes * threads)));
    kernel.rewrite(|kernel, note| match (note.operands.first(), fitting(&note).and(widest)) {
        (Some(to), Some(widest)) => {
            let [thread, first, start] = [(); 3].map(|()| kernel.fresh("%r"));
            vec![
                ptx!("mov.u32 {thread}, %tid.x"),
                ptx!("and.b32 {first}, {thread}, -32"),
                ptx!("mov.u32 {start}, staging"),
                ptx!("mad.lo.u32 {to}, {first}, {widest}, {start}"),
            ]
        }
        (Some(to), None) if note.opcode == NOTE => vec![ptx!("mov.u32 {to}, -1")],
        _ => vec![note],
    });
}
