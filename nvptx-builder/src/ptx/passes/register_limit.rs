//! Tells the assembler a kernel's largest block, and how many registers a thread may have.

use warpweft_device::abi::STAGE_THREADS;
use warpweft_device::abi::notes::{Note, NoteKind};

use crate::ptx::analysis::{Definitions, Dominators, can_return, most_live_registers};
use crate::ptx::ir::{Function, Instruction, Op};

/// The size of a multiprocessor's register file, and how many blocks it can hold, on every supported GPU.
pub const REGISTER_BYTES: u32 = 256 * 1024;
const MOST_BLOCKS: u32 = 16;

/// Says whether the code behind each `FitsIn` note can do with so many registers, and drops it if not.
pub fn answer_questions(kernel: &mut Function) {
    let (definitions, dominators) = (Definitions::of(kernel), Dominators::of(kernel));
    let questions = kernel.points().filter_map(|(point, note)| match note.note()? {
        Note::FitsIn { registers } => Some((point, registers)),
        _ => None,
    });
    for ((block, position), registers) in questions.collect::<Vec<_>>() {
        let behind = can_return(kernel)
            .into_iter()
            .filter(|it| *it != block && dominators.dominates(block, *it));
        // The assembler keeps some values in other registers, and computes others again.
        let most = definitions.constant(kernel, registers).unwrap_or_default() * 6 / 5;
        let fits = u64::from(most_live_registers(kernel, behind)) <= most;
        super::note_lowering::answer(kernel, (block, position), fits);
        kernel.blocks[block]
            .code
            .extend(fits.then(|| Instruction::new(Op::Note(NoteKind::Registers), vec![registers])));
    }
    kernel.simplify();
}

/// Without a note, a thread gets `otherwise`, or what the assembler likes.
pub fn bound(kernel: &mut Function, threads: u32, otherwise: Option<u32>) {
    let definitions = Definitions::of(kernel);
    let noted = kernel.instructions().filter_map(|note| match note.note()? {
        Note::Registers { count } => Some(definitions.constant(kernel, count)? as u32),
        _ => None,
    });
    let registers = noted.max().or(otherwise);
    let fitting = registers.map(|each| REGISTER_BYTES / 4 / each / threads.max(32));
    let blocks = (threads > STAGE_THREADS).then_some(1).or(fitting);
    kernel.signature.most_threads = Some(threads);
    kernel.signature.fewest_blocks = blocks.map(|blocks| blocks.clamp(1, MOST_BLOCKS));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    /// The fewest blocks that a kernel asks for, if so many values are live behind its question.
    fn blocks_asked_for(live: usize) -> Option<u32> {
        let each = |line: &dyn Fn(usize) -> String| (1..=live).map(line).collect::<String>();
        let sample = Sample::new(&format!(
            "warpweft.fits_in %r1, 16; setp.eq.b32 %p1, %r1, 0; @%p1 bra $PLAIN; {} {} $PLAIN:",
            each(&|k| format!("ld.volatile.b64 %rd{k}, [%out];")),
            each(&|k| format!("st.b64 [%out], %rd{k};")),
        ));
        let mut kernel = sample.after(answer_questions);
        bound(&mut kernel.0, 256, None);
        assert_eq!(kernel.count("ld.volatile") > 0, kernel.0.signature.fewest_blocks.is_some());
        kernel.0.signature.fewest_blocks
    }

    #[test]
    fn code_that_would_spill_is_dropped_with_its_limit() {
        assert_eq!([3, 15].map(blocks_asked_for), [Some(MOST_BLOCKS), None]);
    }
}
