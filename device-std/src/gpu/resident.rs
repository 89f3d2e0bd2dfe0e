//! A whole group as one kernel, whose blocks are all on the chip at once.
//!
//! Each thread owns the same few items in every stage, and computes every scalar for itself, so
//! control flow is uniform. Blocks wait for each other only in `barrier` and `total`, and each of
//! those spins gives up once the frame holds a fault.

use bytemuck::Pod;

use super::block::{self, RESULT_COLUMN, WARP};
use super::{Context, ptx, run_lanes};
use crate::abi::{NO_ITEM, RESIDENT_BLOCKS};
use crate::{Accumulator, Column, Columns};

/// The most items that a thread owns.
pub const MOST_TURNS: usize = 2;

/// One thread's view of the resident grid.
pub struct Resident<'a> {
    context: &'a Context<'a>,
    turns: usize,
    /// What the counter reads once every block has reached the latest barrier.
    arrivals: u32,
    /// How many totals have been exchanged.
    exchanges: u32,
    trips: u32,
}

#[allow(clippy::missing_safety_doc, reason = "as on the CPU's context")]
impl<'a> Resident<'a> {
    /// The runtime launches enough threads that `turns` items each cover every range.
    #[inline(always)]
    pub fn new(context: &'a Context<'a>, turns: usize) -> Self {
        Self { context, turns, arrivals: 0, exchanges: 0, trips: 0 }
    }

    /// Starts a trip round one of the group's loops. Even a loop with no barrier ends on a fault.
    #[inline(always)]
    pub fn trip(&mut self) {
        ptx::note_trip();
        self.trips = self.trips.wrapping_add(1);
        if self.trips % 1024 == 0 {
            self.context.leave_on_fault();
        }
    }

    #[inline(always)]
    fn each_item(&self, n: usize, mut visit: impl FnMut(usize, usize)) {
        let first = ptx::block() * ptx::threads() * self.turns as u32 + ptx::thread();
        let second = first + ptx::threads();
        if (first as usize) < n {
            visit(first as usize, 0);
        }
        if self.turns > 1 && (second as usize) < n {
            visit(second as usize, 1);
        }
    }

    /// Copies this thread's elements of a buffer into registers.
    #[inline(always)]
    pub unsafe fn hold<T: Pod>(&self, from: *const T, len: usize) -> [T; MOST_TURNS] {
        let mut held = [T::zeroed(); MOST_TURNS];
        // SAFETY: the caller vouches for `len` elements.
        self.each_item(
            len,
            #[inline(always)]
            |item, turn| held[turn] = unsafe { *from.add(item) },
        );
        held
    }

    /// Copies them back.
    #[inline(always)]
    pub unsafe fn release<T: Pod>(&self, held: [T; MOST_TURNS], to: *mut T, len: usize) {
        // SAFETY: as in `hold`.
        self.each_item(
            len,
            #[inline(always)]
            |item, turn| unsafe { *to.add(item) = held[turn] },
        );
    }

    #[inline(always)]
    pub unsafe fn sweep<C: Columns, A: Accumulator>(
        &self,
        n: usize,
        columns: C,
        mut total: A,
        item: impl Fn(usize, &mut C::Row, &mut A),
    ) -> A {
        // SAFETY: the caller vouches for the columns, and each item has one owner.
        self.each_item(
            n,
            #[inline(always)]
            |index, turn| unsafe {
                run_lanes::<1, C, A>(&columns, index, turn, &item, &mut total);
            },
        );
        ptx::note_item(NO_ITEM as usize);
        total
    }

    /// Orders every access before it, in any block, before every access after it.
    #[inline(always)]
    pub fn barrier(&mut self) {
        block::meet();
        if ptx::blocks() == 1 {
            return;
        }
        self.arrivals = self.arrivals.wrapping_add(ptx::blocks());
        if ptx::thread() == 0 {
            let counter = self.context.header.counter;
            // SAFETY: the runtime gives the kernel a counter.
            unsafe {
                ptx::arrive(counter);
                self.spin(
                    #[inline(always)]
                    || ptx::load_acquire(counter).wrapping_sub(self.arrivals) as i32 >= 0,
                );
            }
        }
        block::meet();
    }

    /// Gives every thread the stage's totals. With `fenced` it is a `barrier` as well.
    #[inline(always)]
    pub fn total<A: Accumulator>(&mut self, part: A, fenced: bool) -> A {
        let mut total = block::total(part);
        self.exchanges = self.exchanges.wrapping_add(1);
        if ptx::thread() < WARP {
            if ptx::blocks() > 1 {
                total = self.exchange(total, fenced);
            }
            if ptx::thread() == 0 {
                block::write(RESULT_COLUMN, total);
            }
        }
        block::meet();
        block::read(RESULT_COLUMN)
    }

    /// Each block publishes its part and combines everyone's, in the same order. Each word
    /// travels with the exchange's number in one atomic store, so the data is its own flag. No
    /// block gets more than one exchange ahead, so two sets of cells are enough.
    #[inline(always)]
    fn exchange<A: Accumulator>(&self, part: A, fenced: bool) -> A {
        let (lane, tag) = (ptx::thread(), self.exchanges);
        let cell = |block: u32, word: usize| {
            let row = 2 * word as u32 + tag % 2;
            self.context.header.partials + 8 * (row * RESIDENT_BLOCKS + block) as usize
        };
        if lane == 0 {
            if fenced {
                ptx::fence();
            }
            part.map_words(0, &mut |index, word| {
                // SAFETY: the runtime gives the kernel two cells for each word and block.
                unsafe {
                    ptx::store_relaxed(
                        cell(ptx::block(), index),
                        u64::from(tag) << 32 | u64::from(word),
                    )
                };
                word
            });
        }
        let mut gathered = A::identity();
        self.spin(
            #[inline(always)]
            || {
                let mut stale = 0;
                gathered = A::identity();
                for round in 0..RESIDENT_BLOCKS / WARP {
                    // Spare lanes read again what another reads: a branch here would make each round
                    // wait for the one before.
                    let block = round * WARP + lane;
                    let part = gathered.map_words(0, &mut |index, _| {
                        // SAFETY: as above.
                        let tagged =
                            unsafe { ptx::load_relaxed(cell(block.min(ptx::blocks() - 1), index)) };
                        stale |= (tagged >> 32) as u32 ^ tag;
                        tagged as u32
                    });
                    gathered =
                        gathered.combine(if block < ptx::blocks() { part } else { A::identity() });
                }
                stale == 0
            },
        );
        if fenced {
            ptx::fence();
        }
        block::warp_total(gathered)
    }

    #[inline(always)]
    fn spin(&self, mut ready: impl FnMut() -> bool) {
        let mut tries = 0u32;
        while !ready() {
            tries = tries.wrapping_add(1);
            if tries % 64 == 0 {
                self.context.leave_on_fault();
            }
        }
    }
}

impl<T, const LOAD: bool, const STORE: bool> Column<T, LOAD, STORE> {
    /// Takes the elements from registers, and keeps those up to date.
    #[inline(always)]
    pub fn held(self, held: *mut [T; MOST_TURNS]) -> Self {
        Self { held: Some(held), ..self }
    }
}
