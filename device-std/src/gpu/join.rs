//! How the blocks of a stage bring their totals to one thread.
//!
//! Each block stores its words with a set bit above each, so the data is its own flag and needs no
//! fence. The last block waits for them all, and zeroes them for the next launch. No other block
//! waits, so it does not matter how many can run at once.

use super::{Context, block, ptx, unrolled, warp};
use crate::Accumulator;
use crate::abi::{STAGE_THREADS, cell_bytes};

const PRESENT: u64 = 1 << 32;
/// How many blocks' cells a thread has on their way at once.
const TOGETHER: u32 = 4;

#[allow(clippy::missing_safety_doc, reason = "documented on the CPU's context")]
impl Context<'_> {
    /// Every block has then read its scalars, so the stage's scalar steps cannot race with a reader.
    #[inline(always)]
    pub unsafe fn join<A: Accumulator>(&self, part: A, sees_elements: bool) -> Option<A> {
        if let Some(crew) = self.crew {
            return crew.join(part);
        }
        let (thread, blocks) = (ptx::thread(), ptx::blocks());
        let part = block::total(part);
        if blocks == 1 {
            return (thread == 0).then_some(part);
        }
        let cell = |block: u32| self.header.partials + cell_bytes(A::WORDS) * block as usize;
        // SAFETY: the runtime gives each block a cell.
        unsafe {
            if thread == 0 {
                if sees_elements {
                    ptx::fence();
                }
                publish(part, PRESENT, |word| cell(ptx::block()) + 8 * word);
            }
            let is_one_warp = blocks <= warp::WARP;
            if ptx::block() != blocks - 1 || (is_one_warp && thread >= warp::WARP) {
                return None;
            }
            let (mut total, mut first) = (A::identity(), 0);
            while first < blocks {
                let of_turn = |turn: u32| first + turn * STAGE_THREADS + thread;
                let address = |turn: u32, word: usize| cell(of_turn(turn)) + 8 * word;
                total = total.combine(gather(
                    TOGETHER,
                    PRESENT,
                    |turn| of_turn(turn) < blocks,
                    address,
                ));
                unrolled(
                    TOGETHER as usize,
                    #[inline(always)]
                    |turn| {
                        if of_turn(turn as u32) < blocks {
                            (0..cell_bytes(A::WORDS) / 16).for_each(|pair| {
                                ptx::store_pair(address(turn as u32, 2 * pair), 0, 0)
                            });
                        }
                    },
                );
                first += TOGETHER * STAGE_THREADS;
            }
            if sees_elements {
                ptx::fence();
                // Votes and shuffles order no memory, and other lanes have seen other blocks end.
                ptx::gather_warp();
            }
            let total = if is_one_warp {
                warp::total::<32, A>(total)
            } else {
                // The first warp may not have read the block's own parts yet, whose room this takes.
                block::meet();
                block::total(total)
            };
            (thread == 0).then_some(total)
        }
    }
}

/// Stores each word of `part` with `tag` above it, two at a time. If there is none, it stores the tag.
///
/// # Safety
/// `address` gives room for a pair at each even word.
#[inline(always)]
pub unsafe fn publish<A: Accumulator>(part: A, tag: u64, address: impl Fn(usize) -> usize) {
    let mut pair = [tag; 2];
    // SAFETY: the caller vouches for the room.
    unsafe {
        if A::WORDS == 0 {
            ptx::store_pair(address(0), tag, tag);
        }
        part.map_words(0, &mut |index, word| {
            pair[index % 2] = tag | u64::from(word);
            if index % 2 == 1 || index + 1 == A::WORDS {
                ptx::store_pair(address(index & !1), pair[0], pair[1]);
            }
            word
        });
    }
}

/// A whole warp waits until what each lane `wants`, of so many `turns`, is published with `tag`.
/// Each lane gets its own, combined in order.
///
/// # Safety
/// As for [`publish`], for each turn that is wanted.
#[inline(always)]
pub unsafe fn gather<A: Accumulator>(
    turns: u32,
    tag: u64,
    wants: impl Fn(u32) -> bool,
    address: impl Fn(u32, usize) -> usize,
) -> A {
    let mut gathered = A::identity();
    warp::spin(
        #[inline(always)]
        || {
            let mut stale = 0;
            gathered = A::identity();
            for turn in 0..turns {
                // SAFETY: the caller vouches for the room.
                let load =
                    |word| unsafe { ptx::load_pair_if(wants(turn), address(turn, word), tag) };
                let mut pair = [tag; 2];
                if A::WORDS == 0 {
                    stale |= ((load(0)[0] ^ tag) >> 32) as u32;
                }
                let part = gathered.map_words(0, &mut |index, _| {
                    if index % 2 == 0 {
                        pair = load(index);
                    }
                    stale |= ((pair[index % 2] ^ tag) >> 32) as u32;
                    pair[index % 2] as u32
                });
                gathered = gathered.combine(if wants(turn) { part } else { A::identity() });
            }
            stale == 0
        },
    );
    gathered
}
