//! Scan and compaction in one pass over memory.
//!
//! Threads take tiles in order. Each works out its tile alone, waits for its turn to pass the
//! running total on, and finishes the tile while that is still in its cache.

use core::cell::Cell;
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering};
use std::vec::Vec;

use super::Context;
use super::sweep::MOST_CHUNKS;
use crate::abi::NO_ITEM;
use crate::{Columns, Element, Reduce, Width};

/// Tiles grow with the range, until they would no longer stay in a core's own cache.
const SMALLEST_TILE: usize = 1 << 13;
const LARGEST_TILE: usize = 1 << 16;

impl Context<'_> {
    /// Writes the running totals of `value` to `out`, and gives the last to one thread.
    ///
    /// # Safety
    /// The columns and `out` hold `n` elements, and `value` touches neither but through its row.
    /// `_records` holds [`scan_words`](crate::abi::scan_words) zeros.
    #[inline(always)]
    pub unsafe fn scan<W: Width, const INCLUSIVE: bool, C: Columns, T: Reduce>(
        &self,
        n: usize,
        columns: C,
        (out, _): (*mut T, usize),
        _records: *mut u64,
        value: impl Fn(usize, &mut C::Row) -> T,
    ) -> Option<T> {
        let failed_item = self.failed_item;
        // SAFETY: the caller vouches for the items, and each tile goes to one thread.
        let alone = crate::code(
            #[inline(always)]
            move |tile: Range<usize>, _: &mut Vec<()>| unsafe {
                let mut total = T::IDENTITY;
                let mut add = crate::code(
                    #[inline(always)]
                    |item: usize| {
                        let mut row = C::get(&columns.load::<1>(item, 0), 0);
                        let next = Self::blaming(
                            failed_item,
                            item,
                            #[inline(always)]
                            || total.combine(value(item, &mut row)),
                        );
                        out.add(item).write(if INCLUSIVE { next } else { total });
                        total = next;
                    },
                );
                // Four at a time, since a loop of one addition would spend as long on its branch.
                for four in 0..tile.len() / 4 {
                    for lane in 0..4 {
                        add(tile.start + 4 * four + lane);
                    }
                }
                (tile.end - tile.len() % 4..tile.end).for_each(add);
                total
            },
        );
        // SAFETY: as above.
        self.in_tiles(
            n,
            alone,
            #[inline(always)]
            move |tile, before: T, _| unsafe {
                for element in core::slice::from_raw_parts_mut(out.add(tile.start), tile.len()) {
                    *element = before.combine(*element);
                }
            },
        )
    }

    /// Writes the values that `value` gives to `out`, in order, and gives their number to one thread.
    ///
    /// # Safety
    /// As for [`scan`](Self::scan), but `out` holds `room` elements.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn compact<C: Columns, T: Element>(
        &self,
        n: usize,
        columns: C,
        (out, room): (*mut T, usize),
        _records: *mut u64,
        value: impl Fn(usize, &mut C::Row) -> Option<T>,
    ) -> Option<usize> {
        let failed_item = self.failed_item;
        let alone = crate::code(
            #[inline(always)]
            move |tile: Range<usize>, kept: &mut Vec<T>| {
                kept.clear();
                kept.reserve(tile.len());
                let mut count = 0;
                // SAFETY: the caller vouches for the items, and the vector has room for them all.
                unsafe {
                    for item in tile {
                        let mut row = C::get(&columns.load::<1>(item, 0), 0);
                        let value = Self::blaming(
                            failed_item,
                            item,
                            #[inline(always)]
                            || value(item, &mut row),
                        );
                        // Without a branch, which no processor could predict.
                        kept.as_mut_ptr().add(count).write(value.unwrap_or(T::zeroed()));
                        count += usize::from(value.is_some());
                    }
                    kept.set_len(count);
                }
                count
            },
        );
        let count = self.in_tiles(
            n,
            alone,
            #[inline(always)]
            move |_, before: usize, kept| {
                if before + kept.len() <= room {
                    // SAFETY: the tiles' places are inside `out`, and follow one another.
                    unsafe { out.add(before).copy_from_nonoverlapping(kept.as_ptr(), kept.len()) };
                }
            },
        )?;
        crate::check_room(count, room);
        Some(count)
    }

    #[inline(always)]
    fn in_tiles<A: Reduce, T>(
        &self,
        n: usize,
        alone: impl Fn(Range<usize>, &mut Vec<T>) -> A,
        finish: impl Fn(Range<usize>, A, &[T]),
    ) -> Option<A> {
        let size = (n / MOST_CHUNKS).clamp(SMALLEST_TILE, LARGEST_TILE);
        let (tiles, failed_item) = (n.div_ceil(size), self.failed_item);
        // `total` belongs to the tile whose turn it is.
        let (taken, turn, total) =
            (&AtomicUsize::new(0), &AtomicUsize::new(0), &Cell::new(A::IDENTITY));
        self.share(
            n,
            tiles.clamp(1, MOST_CHUNKS),
            #[inline(always)]
            move |_| {
                let mut scratch = Vec::new();
                for _ in 0..tiles.div_ceil(MOST_CHUNKS) {
                    let tile = taken.fetch_add(1, Ordering::Relaxed);
                    if tile >= tiles {
                        return;
                    }
                    let items = tile * size..n.min((tile + 1) * size);
                    let own = alone(items.clone(), &mut scratch);
                    for spins in (0u64..).take_while(|_| turn.load(Ordering::Acquire) != tile) {
                        match spins {
                            _ if failed_item.load(Ordering::Relaxed) != NO_ITEM => return,
                            ..1000 => core::hint::spin_loop(),
                            _ => std::thread::yield_now(),
                        }
                    }
                    let before = total.replace(Self::blaming(failed_item, items.start, || {
                        total.get().combine(own)
                    }));
                    turn.store(tile + 1, Ordering::Release);
                    finish(items, before, &scratch);
                }
            },
        );
        Some(total.get())
    }
}
