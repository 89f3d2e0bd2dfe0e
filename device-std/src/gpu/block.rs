//! Barriers and reductions among the threads of one block.

use core::arch::{asm, global_asm};

use super::ptx;
use crate::abi::STAGE_REDUCTIONS;
use crate::{Accumulator, Sum};

pub const WARP: u32 = 32;
/// A column for each warp, and one for a result that the whole block reads.
const COLUMNS: u32 = WARP + 1;
pub const RESULT_COLUMN: u32 = WARP;

global_asm!(
    ".shared .align 4 .b32 warpweft_columns[{}];",
    const COLUMNS as usize * 2 * STAGE_REDUCTIONS
);

/// Waits for the block. If a thread has left on a fault, the others leave too.
#[inline(always)]
pub fn meet() {
    if ptx::count_at_barrier() != ptx::threads() {
        ptx::leave_on_fault();
    }
}

/// Combines the parts of a warp, for each of its lanes.
#[inline(always)]
pub fn warp_total<A: Accumulator>(mut part: A) -> A {
    macro_rules! butterfly {
        ($($distance:literal)*) => {$(
            part = part.combine(part.map_words(0, &mut |_, word| ptx::shuffle(word, $distance)));
        )*};
    }
    butterfly!(16 8 4 2 1);
    part
}

/// Meets, and combines the parts of the block. Only the first warp gets the total.
#[inline(always)]
pub fn total<A: Accumulator>(part: A) -> A {
    let thread = ptx::thread();
    let part = warp_total(part);
    if thread % WARP == 0 {
        write(thread / WARP, part);
    }
    meet();
    if thread >= WARP {
        return part;
    }
    warp_total(if thread < ptx::threads() / WARP { read(thread) } else { A::identity() })
}

/// Gives every thread the first one's `news`.
#[inline(always)]
pub fn tell(news: bool) -> bool {
    if ptx::thread() == 0 {
        write(RESULT_COLUMN, Sum(u32::from(news)));
    }
    meet();
    read::<Sum<u32>>(RESULT_COLUMN).0 != 0
}

#[inline(always)]
fn address(column: u32, word: usize) -> u32 {
    let base: u32;
    // SAFETY: takes an address.
    unsafe {
        asm!("mov.u32 {}, warpweft_columns;", out(reg32) base, options(pure, nomem, nostack))
    };
    base + 4 * (word as u32 * COLUMNS + column)
}

#[inline(always)]
pub fn write<A: Accumulator>(column: u32, value: A) {
    const { assert!(A::WORDS <= 2 * STAGE_REDUCTIONS) };
    value.map_words(0, &mut |index, word| {
        // SAFETY: the array has room for this many words.
        unsafe { asm!("st.shared.b32 [{}], {};", in(reg32) address(column, index), in(reg32) word, options(nostack)) };
        word
    });
}

#[inline(always)]
pub fn read<A: Accumulator>(column: u32) -> A {
    A::identity().map_words(0, &mut |index, mut word| {
        // SAFETY: as in `write`.
        unsafe { asm!("ld.shared.b32 {}, [{}];", out(reg32) word, in(reg32) address(column, index), options(nostack)) };
        word
    })
}
