//! Barriers and reductions among the threads of one block.

use core::arch::{asm, global_asm};

use super::ptx;
use super::warp::{self, WARP};
use crate::abi::STAGE_WORDS;
use crate::{Accumulator, Sum};

/// A column for each warp, and one for a result that the whole block reads.
const COLUMNS: u32 = WARP + 1;
pub const RESULT_COLUMN: u32 = WARP;

global_asm!(
    ".shared .align 4 .b32 warpweft_columns[{}];",
    const COLUMNS as usize * STAGE_WORDS
);

/// Waits for the block. If a thread has left on a fault, the others leave too.
#[inline(always)]
pub fn meet() {
    if ptx::count_at_barrier() != ptx::threads() {
        ptx::leave_on_fault();
    }
}

/// Meets, and combines the parts of the block. Only the first warp gets the total.
#[inline(always)]
pub fn total<A: Accumulator>(part: A) -> A {
    let thread = ptx::thread();
    let part = warp::total::<32, A>(part);
    if thread % WARP == 0 {
        write(thread / WARP, part);
    }
    meet();
    if thread >= WARP {
        return part;
    }
    warp::total::<32, A>(if thread < ptx::threads() / WARP { read(thread) } else { A::identity() })
}

/// Meets, and combines what the warps before this one pass, and what all of them do, in order.
#[inline(always)]
pub fn scan_warps<A: Accumulator>(own: A, warps: usize) -> (A, A) {
    let warp = ptx::thread() / WARP;
    if ptx::thread() % WARP == 0 {
        write(warp, own);
    }
    meet();
    let (mut before, mut all) = (A::identity(), A::identity());
    for other in 0..warps as u32 {
        before = if other == warp { all } else { before };
        all = all.combine(read(other));
    }
    (before, all)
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

/// # Safety
/// `address` is shared memory that no other thread is using.
#[inline(always)]
pub unsafe fn write_shared(address: u32, word: u32) {
    // SAFETY: the caller vouches for the address.
    unsafe { asm!("st.shared.b32 [{}], {};", in(reg32) address, in(reg32) word, options(nostack)) };
}

/// # Safety
/// `address` is shared memory that no other thread is writing.
#[inline(always)]
pub unsafe fn read_shared(address: u32) -> u32 {
    let word;
    // SAFETY: the caller vouches for the address.
    unsafe {
        asm!("ld.shared.b32 {}, [{}];", out(reg32) word, in(reg32) address, options(nostack))
    };
    word
}

#[inline(always)]
pub fn write_word(column: u32, index: usize, word: u32) -> u32 {
    // SAFETY: the array has room for the words of a stage's reductions, and so for any scalar's.
    unsafe { write_shared(address(column, index), word) };
    word
}

#[inline(always)]
pub fn read_word(column: u32, index: usize) -> u32 {
    // SAFETY: as in `write_word`.
    unsafe { read_shared(address(column, index)) }
}

#[inline(always)]
pub fn write<A: Accumulator>(column: u32, value: A) {
    const { assert!(A::WORDS <= STAGE_WORDS) };
    value.map_words(0, &mut |index, word| write_word(column, index, word));
}

#[inline(always)]
pub fn read<A: Accumulator>(column: u32) -> A {
    A::identity().map_words(0, &mut |index, _| read_word(column, index))
}
