//! Kernels that call through pointers, as formatting does. The assembler cannot follow such a
//! call, so it neither counts the stack that it needs nor spares registers.

use super::function::Function;
use super::module::Module;

/// For the smaller frames of a chain of calls, and the registers that each call saves.
const SLACK_BYTES: u32 = 2048;
/// What such a kernel gets unless it asks. Formatting would take them all, and can spill.
pub const REGISTERS: u32 = 64;

/// How much stack each thread of `kernel` needs, unless the driver can tell.
pub fn hidden_stack(kernel: &Function, module: &Module) -> Option<u32> {
    kernel.instructions().find(|instruction| instruction.opcode.contains("call"))?;
    let ptx = module.with_dependencies(&[kernel.to_string()]);
    let frame = |line: &str| {
        line.split_once("__local_depot")?.1.split(['[', ']']).nth(1)?.parse::<u32>().ok()
    };
    let mut frames: Vec<_> = ptx.lines().filter_map(frame).collect();
    frames.sort_unstable();
    // Showing a float takes two large frames, one inside the other.
    let largest: u32 = frames.into_iter().rev().take(2).sum();
    ptx.contains(".callprototype").then_some(largest + SLACK_BYTES)
}
