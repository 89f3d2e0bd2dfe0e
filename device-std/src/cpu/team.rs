//! A team on the CPU: one thread, on which each phase is a loop over the items.

use core::cell::RefCell;
use core::ops::Range;
use std::vec::Vec;

use super::Context;
use crate::shared::ALIGNMENT;
use crate::{Accumulator, Arena, Columns, Items, Narrow, Point, Reduce, Space, Team};

impl Context<'_> {
    /// Runs `team` for each index of the space, with that many bytes of shared memory.
    ///
    /// # Safety
    /// As for [`sweep`](Self::sweep).
    #[inline(always)]
    pub unsafe fn teams<const SIZE: usize, S: Space, C: Columns>(
        &self,
        items: Items<S>,
        columns: C,
        shared_bytes: usize,
        team: impl Fn(S::Point, &mut C::Row, &mut Team<SIZE>, Arena),
    ) {
        // SAFETY: the caller's promise covers this, and a thread runs one team at a time.
        unsafe {
            self.sweep::<Narrow, S, C, ()>(
                items,
                columns,
                (),
                #[inline(always)]
                move |index, row, ()| {
                    let memory = if shared_bytes > 0 {
                        shared_memory(shared_bytes)
                    } else {
                        core::ptr::without_provenance_mut(ALIGNMENT)
                    };
                    team(index, row, &mut Team::new(), Arena(memory, core::marker::PhantomData));
                },
            );
        }
    }
}

/// This thread's, until it next asks.
fn shared_memory(bytes: usize) -> *mut u8 {
    std::thread_local!(static MEMORY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    MEMORY.with_borrow_mut(|memory| {
        memory.resize(memory.len().max(bytes + ALIGNMENT), 0);
        memory.as_mut_ptr().map_addr(|address| address.next_multiple_of(ALIGNMENT))
    })
}

/// The largest private value that a phase copies. The compiler cannot tell the original from shared memory.
pub const MOST_COPIED_BYTES: usize = 256;

pub type Values<T, const SIZE: usize> = [T; SIZE];

#[inline(always)]
pub fn items<const SIZE: usize>() -> Range<usize> {
    0..SIZE
}

/// Where an item's value is among [`Values`].
#[inline(always)]
pub fn place(item: usize) -> usize {
    item
}

#[inline(always)]
pub fn values<T, const SIZE: usize>(value: impl Fn(usize) -> T) -> [T; SIZE] {
    core::array::from_fn(value)
}

#[inline(always)]
pub fn phase<const SIZE: usize>(_writes_memory: bool, run: impl FnOnce()) {
    run();
}

/// Visits each index of `shape` on some item.
#[inline(always)]
pub fn cover<const SIZE: usize, P: Point>(shape: P, visit: impl Fn(P)) {
    // Empty rows take no memory, so there may be any number of them.
    if shape.last() == 0 {
        return;
    }
    let rows = shape.with_last(1);
    for row in 0..rows.count() {
        let first = rows.at(row);
        for last in 0..shape.last() {
            visit(first.with_last(last));
        }
    }
}

/// Visits each number of `range` on some item.
#[inline(always)]
pub fn deal<const SIZE: usize>(range: Range<usize>, mut visit: impl FnMut(usize)) {
    for number in range {
        visit(number);
    }
}

/// Combines this thread's parts of `range`: short runs in order, and those in pairs. So a sum loses
/// no more than where each of a GPU's items has a total of its own.
#[inline(always)]
pub fn fold<const SIZE: usize, A: Accumulator>(
    range: Range<usize>,
    part: impl Fn(usize) -> A,
) -> A {
    const RUN: usize = 64;
    let in_order = crate::code(
        #[inline(always)]
        |run: Range<usize>| {
            let mut total = A::identity();
            for number in run {
                total = total.combine(part(number));
            }
            total
        },
    );
    if range.len() <= RUN {
        return in_order(range);
    }
    // As in counting in binary, a level is either empty or has the total of 2ˡᵉᵛᵉˡ runs.
    let (mut levels, runs) = ([A::identity(); usize::BITS as usize], range.len().div_ceil(RUN));
    for run in 0..runs {
        let (start, carries) = (range.start + run * RUN, run.trailing_ones() as usize);
        let own = in_order(start..start + RUN.min(range.end - start));
        levels[carries] =
            levels[..carries].iter().fold(own, |later, earlier| earlier.combine(later));
    }
    let filled = (0..=runs.ilog2() as usize).filter(|level| runs >> level & 1 == 1);
    filled.fold(A::identity(), |later, level| levels[level].combine(later))
}

#[inline(always)]
pub fn fold_values<T: Copy, const SIZE: usize, A: Accumulator>(
    values: &[T; SIZE],
    part: impl Fn(T) -> A,
) -> A {
    fold::<SIZE, A>(
        0..SIZE,
        #[inline(always)]
        |item| part(values[item]),
    )
}

#[inline(always)]
pub fn total<const SIZE: usize, A: Accumulator>(part: A) -> A {
    part
}

#[inline(always)]
pub fn any<const SIZE: usize>(vote: bool) -> bool {
    vote
}

#[inline(always)]
pub fn scan<T: Reduce, const SIZE: usize>(values: &mut [T; SIZE]) -> T {
    values
        .iter_mut()
        .fold(T::IDENTITY, |before, value| before.combine(core::mem::replace(value, before)))
}

#[inline(always)]
pub fn broadcast<T: Copy, const SIZE: usize>(values: &[T; SIZE], item: usize) -> T {
    values[item]
}

#[inline(always)]
pub fn shuffle<T: Copy, const SIZE: usize>(
    values: &[T; SIZE],
    source: impl Fn(usize) -> usize,
) -> [T; SIZE] {
    core::array::from_fn(|item| values[source(item)])
}
