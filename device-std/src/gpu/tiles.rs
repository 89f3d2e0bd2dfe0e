//! The tiles of a scan, and how each learns what comes before it.
//!
//! Blocks take tiles in order, so a block waits only for blocks that are running. Each publishes its
//! tile's total in a tree with 32 branches, and the last tile under a branch publishes the branch's.
//! What comes before a tile is its elder siblings at each level. Unlike a look back to the nearest
//! known prefix, that groups the values in the same way every time.

use super::warp::{self, WARP};
use super::{block, ptx, unrolled};
use crate::abi::STAGE_THREADS;
use crate::abi::notes;
use crate::{Accumulator, Columns, Sum};

const WARPS: u32 = STAGE_THREADS / WARP;
/// One warp reads each level, and so many hold any number of tiles.
const LEVELS: u32 = 7;
/// Of the block's columns, the warps' totals come first, then the levels', then this.
const TICKET_COLUMN: u32 = WARPS + LEVELS;
pub const MOST_ROWS: usize = 32;

/// A warp's items of a tile, in rows that have `N` neighbours for each thread.
pub struct Share<const N: usize> {
    first: usize,
    count: u32,
    rows: usize,
}

impl<const N: usize> Share<N> {
    #[inline(always)]
    fn offset(k: usize) -> u32 {
        (k / N * N * WARP as usize + k % N) as u32
    }

    /// This thread's `k`th item.
    #[inline(always)]
    pub fn item(&self, k: usize) -> usize {
        self.first + warp::lane::<32>() as usize * N + Self::offset(k) as usize
    }

    #[inline(always)]
    pub fn has(&self, k: usize) -> bool {
        (Self::offset(k) as i32) < self.count as i32 - (warp::lane::<32>() * N as u32) as i32
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.count as usize == self.rows * N * WARP as usize
    }

    /// Calls `visit` with `k`, the item and its elements, for each of this thread's items.
    ///
    /// # Safety
    /// The columns hold the items.
    #[inline(always)]
    pub unsafe fn visit<C: Columns>(
        &self,
        columns: &C,
        mut visit: impl FnMut(usize, usize, C::Row),
    ) {
        let mut visit = crate::code(
            #[inline(always)]
            |k: usize, elements| {
                notes::item(self.item(k));
                visit(k, self.item(k), elements);
            },
        );
        // SAFETY: the caller vouches for the items, and a warp's first is a multiple of `N`. The
        // lanes are plain data.
        unsafe {
            if self.is_full() {
                let mut loaded: [C::Lanes<N>; MOST_ROWS] = core::mem::zeroed();
                unrolled(
                    self.rows,
                    #[inline(always)]
                    |row| loaded[row] = columns.load(self.item(row * N), 0),
                );
                unrolled(
                    self.rows * N,
                    #[inline(always)]
                    |k| visit(k, C::get(&loaded[k / N], k % N)),
                );
            } else if self.count > 0 {
                // Past the end it loads the last item again, so that no load waits behind a branch.
                let (mut loaded, last): ([C::Lanes<1>; MOST_ROWS], _) =
                    (core::mem::zeroed(), self.count - 1);
                let place =
                    |k| (warp::lane::<32>() * N as u32 + Self::offset(k)).min(last) as usize;
                unrolled(
                    self.rows * N,
                    #[inline(always)]
                    |k| loaded[k] = columns.load(self.first + place(k), 0),
                );
                unrolled(
                    self.rows * N,
                    #[inline(always)]
                    |k| {
                        if self.has(k) {
                            visit(k, C::get(&loaded[k], 0));
                        }
                    },
                );
            }
        }
    }
}

pub struct Tree {
    /// The count of tiles taken, and on the next cache line the levels, lowest first. Each word of
    /// a total is published with a set bit above it.
    records: usize,
    n: usize,
    items_per_warp: usize,
    tiles: usize,
    tile: usize,
    has_started: bool,
}

impl Tree {
    #[inline(always)]
    pub fn new(records: *mut u64, n: usize, items_per_thread: usize) -> Self {
        ptx::want_registers_for::<[u32; MOST_ROWS]>();
        let tiles = n.div_ceil(items_per_thread * STAGE_THREADS as usize).max(1);
        Self {
            records: records as usize,
            n,
            items_per_warp: items_per_thread * WARP as usize,
            tiles,
            tile: 0,
            has_started: false,
        }
    }

    /// A tile is taken only once the block can start on it, since all later ones wait for it.
    #[inline(always)]
    pub unsafe fn next<const N: usize>(&mut self) -> Option<Share<N>> {
        if core::mem::replace(&mut self.has_started, true) && self.tiles <= ptx::blocks() as usize {
            return None;
        }
        if ptx::thread() == 0 {
            // SAFETY: the records start with the count.
            block::write(TICKET_COLUMN, Sum(unsafe { ptx::count_up(self.records) }));
        }
        block::meet();
        let tile = block::read::<Sum<u32>>(TICKET_COLUMN).0 as usize;
        self.tile = tile;
        let first = (tile * WARPS as usize + (ptx::thread() / WARP) as usize) * self.items_per_warp;
        let count = self.n.saturating_sub(first).min(self.items_per_warp) as u32;
        (tile < self.tiles).then_some(Share {
            first,
            count,
            rows: self.items_per_warp / N / WARP as usize,
        })
    }

    #[inline(always)]
    pub fn was_last(&self) -> bool {
        self.tile == self.tiles - 1
    }

    #[inline(always)]
    fn record<A: Accumulator>(&self, level: u32, position: usize) -> usize {
        let below: usize = (0..level).map(|lower| (self.tiles >> (5 * lower)) + 1).sum();
        self.records + 128 + 8 * A::WORDS * (below + position)
    }

    /// From each warp's total: what comes before the warp, and all up to the end of the tile.
    #[inline(always)]
    pub unsafe fn exchange<A: Accumulator>(&self, own: A) -> (A, A) {
        let (tile, level, lane) = (self.tile, ptx::thread() / WARP, warp::lane::<32>());
        let (earlier_warps, total) = block::scan_warps(own, WARPS as usize);
        let publish = |record: usize, total: A| {
            total.map_words(0, &mut |index, word| {
                // SAFETY: the records have room for each level.
                unsafe { ptx::store_relaxed(record + 8 * index, 1 << 32 | u64::from(word)) };
                word
            });
        };
        if ptx::thread() == 0 {
            publish(self.record::<A>(0, tile), total);
        }

        let levels = (usize::BITS - tile.leading_zeros()).div_ceil(5).min(LEVELS);
        if level < levels {
            let (node, ends_branch) =
                (tile >> (5 * level), tile.trailing_ones() >= 5 * (level + 1));
            let (elders, record) =
                (node as u32 % WARP, self.record::<A>(level, node / 32 * 32 + lane as usize));
            let mut sibling = A::identity();
            warp::spin(
                #[inline(always)]
                || {
                    let mut is_there = true;
                    if lane < elders || ends_branch {
                        sibling = sibling.map_words(0, &mut |index, _| {
                            // SAFETY: as above.
                            let word = unsafe { ptx::load_relaxed(record + 8 * index) };
                            is_there &= word >> 32 != 0;
                            word as u32
                        });
                    }
                    is_there
                },
            );
            let (before, all) = warp::scan::<32, A>(sibling);
            if lane == elders {
                block::write(WARPS + level, before);
                if ends_branch {
                    publish(self.record::<A>(level + 1, node / 32), all);
                }
            }
        }
        block::meet();
        let before = (0..levels)
            .rev()
            .fold(A::identity(), |before, level| before.combine(block::read(WARPS + level)));
        (before.combine(earlier_warps), before.combine(total))
    }
}
