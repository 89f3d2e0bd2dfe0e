//! Scan and compaction in one pass over memory.
//!
//! Blocks take tiles in order, so a block waits only for blocks that are running. Each publishes its
//! tile's total in a tree with 32 branches, and the last tile under a branch publishes the branch's.
//! What comes before a tile is its elder siblings at each level. Unlike a look back to the nearest
//! known prefix, that groups the values in the same way every time.

use super::warp::{self, WARP};
use super::{Context, block, ptx, unrolled};
use crate::abi::{NO_ITEM, SCAN_ITEMS, STAGE_THREADS};
use crate::{Accumulator, Columns, Combined, Element, Reduce, Sum, Width};

const THREADS: usize = STAGE_THREADS as usize;
const WARPS: u32 = STAGE_THREADS / WARP;
/// One warp reads each level, and so many hold any number of tiles.
const LEVELS: u32 = 7;
/// Of the block's columns, the warps' totals come first, then the levels', then this.
const TICKET_COLUMN: u32 = WARPS + LEVELS;
const MOST_ROWS: usize = 32;

/// A warp's tile is so many rows of `lanes` values for each thread: about 32 registers' worth.
const fn rows<C: Columns, T>(lanes: usize) -> usize {
    let widest = if C::WIDEST > size_of::<T>() { C::WIDEST } else { size_of::<T>() };
    match MOST_ROWS / lanes / (widest.saturating_sub(1) / 4 + 1) {
        rows if rows * lanes * THREADS < SCAN_ITEMS => SCAN_ITEMS / THREADS / lanes,
        rows => rows,
    }
}

#[allow(clippy::missing_safety_doc, reason = "documented on the CPU's context")]
impl Context<'_> {
    #[inline(always)]
    pub unsafe fn scan<W: Width, const INCLUSIVE: bool, C: Columns, T: Reduce>(
        &self,
        n: usize,
        columns: C,
        (out, _): (*mut T, usize),
        records: *mut u64,
        value: impl Fn(usize, &mut C::Row) -> T,
    ) -> Option<T> {
        // SAFETY: the caller's promise covers each of these.
        unsafe {
            if const { !W::IS_WIDE || C::WIDEST > 8 || size_of::<T>() > 8 } {
                scan_by::<1, INCLUSIVE, C, T>(n, columns, out, records, value)
            } else if const { C::WIDEST > 4 || size_of::<T>() > 4 } {
                scan_by::<2, INCLUSIVE, C, T>(n, columns, out, records, value)
            } else {
                scan_by::<4, INCLUSIVE, C, T>(n, columns, out, records, value)
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    pub unsafe fn compact<C: Columns, T: Element>(
        &self,
        n: usize,
        columns: C,
        (out, room): (*mut T, usize),
        records: *mut u64,
        value: impl Fn(usize, &mut C::Row) -> Option<T>,
    ) -> Option<usize> {
        let rows = const { rows::<C, T>(1) };
        let mut tree = Tree::new(records, n, rows);
        // SAFETY: the caller vouches for the items, and the tiles' places follow one another.
        while let Some(Share { first, count }) = unsafe { tree.next() } {
            let item = |row: usize| first + warp::lane::<32>() as usize + row * WARP as usize;
            let is_inside = |row: usize| {
                ((row as u32 * WARP) as i32) < count as i32 - warp::lane::<32>() as i32
            };
            let (mut values, mut keeps) = ([T::zeroed(); MOST_ROWS], 0u32);
            // SAFETY: the rows are plain data.
            let mut loaded: [C::Lanes<1>; MOST_ROWS] = unsafe { core::mem::zeroed() };
            unrolled(
                rows,
                #[inline(always)]
                |row| {
                    if is_inside(row) {
                        // SAFETY: as above.
                        loaded[row] = unsafe { columns.load(item(row), 0) };
                    }
                },
            );
            unrolled(
                rows,
                #[inline(always)]
                |row| {
                    let item = item(row);
                    ptx::note_item(item);
                    if is_inside(row)
                        && let Some(kept) = value(item, &mut C::get(&loaded[row], 0))
                    {
                        (values[row], keeps) = (kept, keeps | 1 << row);
                    }
                },
            );
            ptx::note_item(NO_ITEM as usize);
            let kept = warp::total::<32, _>(Sum(keeps.count_ones())).0 as usize;
            // SAFETY: as above.
            let (Sum(before), so_far) = unsafe { tree.exchange(Sum(kept)) };
            crate::check_room(before + kept, room);
            let (to, mut written) = (out.wrapping_add(before), 0);
            unrolled(
                rows,
                #[inline(always)]
                |row| {
                    let votes = warp::ballot::<32>(keeps & 1 << row != 0);
                    if keeps & 1 << row != 0 {
                        let place =
                            written + (votes & ((1 << warp::lane::<32>()) - 1)).count_ones();
                        // SAFETY: as above.
                        unsafe { to.add(place as usize).write(values[row]) };
                    }
                    written += votes.count_ones();
                },
            );
            if tree.was_last() {
                return (ptx::thread() == 0).then_some(so_far.0);
            }
        }
        None
    }
}

#[inline(always)]
unsafe fn scan_by<const N: usize, const INCLUSIVE: bool, C: Columns, T: Reduce>(
    n: usize,
    columns: C,
    out: *mut T,
    records: *mut u64,
    value: impl Fn(usize, &mut C::Row) -> T,
) -> Option<T> {
    let rows = const { rows::<C, T>(N) };
    let mut tree = Tree::new(records, n, rows * N);
    // SAFETY: the caller vouches for the items. A warp's first is a multiple of `N`.
    unsafe {
        while let Some(Share { first, count }) = tree.next() {
            let (own, ahead) = (warp::lane::<32>() * N as u32, |row: usize, lane: usize| {
                row * N * WARP as usize + lane
            });
            let is_inside = |k: usize| (ahead(k / N, k % N) as i32) < count as i32 - own as i32;
            let item = |row: usize, lane: usize| first + own as usize + ahead(row, lane);
            let is_full = count as usize == rows * N * WARP as usize;
            let mut totals = [[T::IDENTITY; N]; MOST_ROWS];
            let mut evaluate = crate::code(
                #[inline(always)]
                |row: usize, lane: usize, mut elements: C::Row| {
                    ptx::note_item(item(row, lane));
                    totals[row][lane] = value(item(row, lane), &mut elements);
                },
            );
            if is_full {
                let mut loaded: [C::Lanes<N>; MOST_ROWS] = core::mem::zeroed();
                unrolled(
                    rows,
                    #[inline(always)]
                    |row| loaded[row] = columns.load(item(row, 0), 0),
                );
                unrolled(
                    rows * N,
                    #[inline(always)]
                    |k| evaluate(k / N, k % N, C::get(&loaded[k / N], k % N)),
                );
            } else {
                unrolled(
                    rows * N,
                    #[inline(always)]
                    |k| {
                        if is_inside(k) {
                            evaluate(
                                k / N,
                                k % N,
                                C::get(&columns.load::<1>(item(k / N, k % N), 0), 0),
                            );
                        }
                    },
                );
            }

            let mut carry = T::IDENTITY;
            unrolled(
                rows,
                #[inline(always)]
                |row| {
                    let mut own = T::IDENTITY;
                    for total in &mut totals[row] {
                        let earlier = own;
                        own = own.combine(*total);
                        *total = if INCLUSIVE { own } else { earlier };
                    }
                    let (before, all) = warp::scan::<32, _>(Combined(own));
                    totals[row] = after(carry.combine(before.0), totals[row]);
                    carry = carry.combine(all.0);
                },
            );
            ptx::note_item(NO_ITEM as usize);

            let (Combined(before), so_far) = tree.exchange(Combined(carry));
            if is_full {
                unrolled(
                    rows,
                    #[inline(always)]
                    |row| Context::write_lanes(out.add(item(row, 0)), after(before, totals[row])),
                );
            } else {
                unrolled(
                    rows * N,
                    #[inline(always)]
                    |k| {
                        if is_inside(k) {
                            out.add(item(k / N, k % N)).write(before.combine(totals[k / N][k % N]));
                        }
                    },
                );
            }
            if tree.was_last() {
                return (ptx::thread() == 0).then_some(so_far.0);
            }
        }
    }
    None
}

#[inline(always)]
fn after<T: Reduce, const N: usize>(before: T, mut values: [T; N]) -> [T; N] {
    for value in &mut values {
        *value = before.combine(*value);
    }
    values
}

/// A warp's items of a tile.
struct Share {
    first: usize,
    count: u32,
}

struct Tree {
    /// The count of tiles taken, and on the next cache line the levels, lowest first. Each word of
    /// a total is published with a set bit above it.
    records: usize,
    n: usize,
    items_per_warp: usize,
    tiles: usize,
    tile: usize,
}

impl Tree {
    #[inline(always)]
    fn new(records: *mut u64, n: usize, items_per_thread: usize) -> Self {
        let tiles = n.div_ceil(items_per_thread * THREADS).max(1);
        Self {
            records: records as usize,
            n,
            items_per_warp: items_per_thread * WARP as usize,
            tiles,
            tile: 0,
        }
    }

    /// A tile is taken only once the block can start on it, since all later ones wait for it.
    #[inline(always)]
    unsafe fn next(&mut self) -> Option<Share> {
        if ptx::thread() == 0 {
            // SAFETY: the records start with the count.
            block::write(TICKET_COLUMN, Sum(unsafe { ptx::count_up(self.records) }));
        }
        block::meet();
        let tile = block::read::<Sum<u32>>(TICKET_COLUMN).0 as usize;
        self.tile = tile;
        let first = (tile * WARPS as usize + (ptx::thread() / WARP) as usize) * self.items_per_warp;
        let count = self.n.saturating_sub(first).min(self.items_per_warp) as u32;
        (tile < self.tiles).then_some(Share { first, count })
    }

    #[inline(always)]
    fn was_last(&self) -> bool {
        self.tile == self.tiles - 1
    }

    #[inline(always)]
    fn record<A: Accumulator>(&self, level: u32, position: usize) -> usize {
        let below: usize = (0..level).map(|lower| (self.tiles >> (5 * lower)) + 1).sum();
        self.records + 128 + 8 * A::WORDS * (below + position)
    }

    /// From each warp's total: what comes before the warp, and all up to the end of the tile.
    #[inline(always)]
    unsafe fn exchange<A: Accumulator>(&self, own: A) -> (A, A) {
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
