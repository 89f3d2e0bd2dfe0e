//! Scan and compaction in one pass over memory.

use super::tiles::{MOST_ROWS, Tree};
use super::{Context, ptx, unrolled, warp};
use crate::abi::notes;
use crate::abi::{NO_ITEM, SCAN_ITEMS, STAGE_THREADS};
use crate::{Columns, Combined, Element, Reduce, Sum, Width};

const THREADS: usize = STAGE_THREADS as usize;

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
            if const { !W::IS_WIDE || W::IS_CALLED || C::WIDEST > 8 || size_of::<T>() > 8 } {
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
        while let Some(share) = unsafe { tree.next::<1>() } {
            let (mut values, mut keeps) = ([T::zeroed(); MOST_ROWS], 0u32);
            let keep = crate::code(
                #[inline(always)]
                |row: usize, item: usize, mut elements: C::Row| {
                    if let Some(kept) = value(item, &mut elements) {
                        (values[row], keeps) = (kept, keeps | 1 << row);
                    }
                },
            );
            // SAFETY: as above.
            unsafe { share.visit(&columns, keep) };
            notes::item(NO_ITEM as usize);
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
        while let Some(share) = tree.next::<N>() {
            let mut totals = [[T::IDENTITY; N]; MOST_ROWS];
            share.visit(
                &columns,
                #[inline(always)]
                |k, item, mut elements| totals[k / N][k % N] = value(item, &mut elements),
            );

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
            notes::item(NO_ITEM as usize);

            let (Combined(before), so_far) = tree.exchange(Combined(carry));
            if share.is_full() {
                unrolled(
                    rows,
                    #[inline(always)]
                    |row| {
                        Context::write_lanes(
                            out.add(share.item(row * N)),
                            after(before, totals[row]),
                        )
                    },
                );
            } else {
                unrolled(
                    rows * N,
                    #[inline(always)]
                    |k| {
                        if share.has(k) {
                            out.add(share.item(k)).write(before.combine(totals[k / N][k % N]));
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
