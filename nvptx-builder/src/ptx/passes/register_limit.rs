//! Tells the assembler a kernel's largest block, and how many registers a thread may have.

use warpweft_device::abi::STAGE_THREADS;
use warpweft_device::abi::notes::Note;

use crate::ptx::analysis::Definitions;
use crate::ptx::ir::Function;

/// The size of a multiprocessor's register file, and how many blocks it can hold, on every supported GPU.
pub const REGISTER_BYTES: u32 = 256 * 1024;
const MOST_BLOCKS: u32 = 16;

/// Without a note, a thread gets `otherwise`, or what the assembler likes.
pub fn bound(kernel: &mut Function, threads: u32, otherwise: Option<u32>) {
    let definitions = Definitions::of(kernel);
    let noted = kernel.instructions().filter_map(|note| match note.note()? {
        Note::Registers { count } => Some(definitions.constant(kernel, count)? as u32),
        _ => None,
    });
    let registers = noted.max().or(otherwise);
    if std::env::var_os("PRESSURE").is_some() {
        println!(
            "cargo::warning={} {registers:?} {}",
            kernel.signature.name,
            crate::ptx::analysis::most_live_registers(
                kernel,
                crate::ptx::analysis::can_return(kernel).into_iter()
            )
        );
    }
    let fitting = registers.map(|each| REGISTER_BYTES / 4 / each / threads.max(32));
    let blocks = (threads > STAGE_THREADS).then_some(1).or(fitting);
    kernel.signature.most_threads = Some(threads);
    kernel.signature.fewest_blocks = blocks.map(|blocks| blocks.clamp(1, MOST_BLOCKS));
}
