//! Collectives among `SIZE` neighbouring lanes of a warp, all of which take part.

use core::arch::asm;

use super::ptx;
use crate::Accumulator;
use crate::abi::notes;

pub const WARP: u32 = 32;

/// The lanes that this one is among.
#[inline(always)]
pub fn mask<const SIZE: usize>() -> u32 {
    match SIZE {
        32.. => u32::MAX,
        _ => ((1 << SIZE) - 1) << (ptx::thread() % WARP / SIZE as u32 * SIZE as u32),
    }
}

#[inline(always)]
pub fn lane<const SIZE: usize>() -> u32 {
    ptx::thread() % WARP.min(SIZE as u32)
}

macro_rules! shuffles {
    ($($(#[$doc:meta])* $name:ident $mode:literal $clamp:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<const SIZE: usize>(word: u32, operand: u32) -> u32 {
            let other;
            // SAFETY: only exchanges registers.
            unsafe {
                asm!(
                    concat!("shfl.sync.", $mode, ".b32 {}, {}, {}, {}, {};"),
                    out(reg32) other,
                    in(reg32) word,
                    in(reg32) operand,
                    const 32usize.saturating_sub(SIZE) << 8 | $clamp,
                    in(reg32) mask::<SIZE>(),
                    options(nomem, nostack)
                );
            }
            other
        }
    )*};
}
shuffles! {
    /// The word of the lane whose number differs from this one's by these bits.
    across "bfly" 31;
    /// The word of the lane so far below, or this one's own if there is none.
    below "up" 0;
    /// The word of that lane.
    from "idx" 31;
}

/// A bit for each lane that passes `true`, in its place in the warp.
#[inline(always)]
pub fn ballot<const SIZE: usize>(vote: bool) -> u32 {
    let votes: u32;
    // SAFETY: only exchanges registers.
    unsafe {
        asm!(
            concat!("{{ ", notes::open_scope!(), " .reg .pred vote; setp.ne.u32 vote, {1}, 0; vote.sync.ballot.b32 {0}, vote, {2}; }}"),
            out(reg32) votes,
            in(reg32) u32::from(vote),
            in(reg32) mask::<SIZE>(),
            options(nomem, nostack)
        );
    }
    votes & mask::<SIZE>()
}

/// Calls `step` with each power of two below the number of lanes.
#[inline(always)]
fn each_distance<const SIZE: usize>(mut step: impl FnMut(u32)) {
    macro_rules! each {
        ($($distance:literal)*) => {$(
            if $distance < SIZE {
                step($distance);
            }
        )*};
    }
    each!(1 2 4 8 16);
}

/// Combines the parts of the lanes, for each of them.
#[inline(always)]
pub fn total<const SIZE: usize, A: Accumulator>(mut part: A) -> A {
    each_distance::<SIZE>(
        #[inline(always)]
        |distance| {
            part = part.combine(part.map_words(0, &mut |_, word| across::<SIZE>(word, distance)));
        },
    );
    part
}

/// The combination of the lanes before this one, and of all, both in order.
#[inline(always)]
pub fn scan<const SIZE: usize, A: Accumulator>(mut part: A) -> (A, A) {
    let lower = |part: A, distance| part.map_words(0, &mut |_, word| below::<SIZE>(word, distance));
    each_distance::<SIZE>(
        #[inline(always)]
        |distance| {
            let earlier = lower(part, distance);
            if lane::<SIZE>() >= distance {
                part = earlier.combine(part);
            }
        },
    );
    let before = lower(part, 1);
    let all = part.map_words(0, &mut |_, word| from::<SIZE>(word, WARP.min(SIZE as u32) - 1));
    (if lane::<SIZE>() == 0 { A::identity() } else { before }, all)
}

/// A whole warp spins until each lane is ready or the launch has a fault, and leaves together:
/// lanes that left one by one would take the hardware's slow path through each later shuffle.
#[inline(always)]
pub fn spin(mut ready: impl FnMut() -> bool) {
    let mut tries = 0u32;
    while !ptx::whole_warp(ready()) {
        tries = tries.wrapping_add(1);
        if tries % 64 == 0 {
            ptx::leave_on_fault();
        }
    }
}

/// Leaves if another of the lanes has.
#[inline(always)]
pub fn call_the_roll<const SIZE: usize>() {
    if ballot::<SIZE>(true) != mask::<SIZE>() {
        ptx::leave_on_fault();
    }
}
