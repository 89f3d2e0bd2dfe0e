//! A whole group as one kernel, whose blocks are all on the chip at once.
//!
//! Each thread owns the same items in every stage, and computes every scalar for itself, so
//! control flow is uniform. Blocks wait for each other only in `barrier` and `total`, and each of
//! those spins gives up once the frame holds a fault.

use bytemuck::Pod;

use super::block::{self, RESULT_COLUMN};
use super::sweep::Sweep;
use super::warp::{self, WARP};
use super::{Context, join, ptx};
use crate::abi::notes;
use crate::abi::{EXCHANGE_CELL_BYTES, MEETING_BYTES, NO_ITEM, RESIDENT_BLOCKS};
use crate::{Accumulator, Arena, Column, Columns, Items, Space, Team, Width};

/// The most items whose elements a thread keeps in registers.
pub const MOST_TURNS: usize = 4;

/// One thread's view of the resident grid.
pub struct Resident<'a> {
    context: &'a Context<'a>,
    /// How many items each thread owns, or zero for any number, with none of them in registers.
    turns: usize,
    /// What the counter reads once every block has reached the latest barrier.
    arrivals: u32,
    /// How many totals have been exchanged.
    exchanges: u32,
    trips: u32,
    /// Successive sweeps go in opposite directions, to start on what the cache still holds.
    backwards: bool,
}

#[allow(clippy::missing_safety_doc, reason = "as on the CPU's context")]
impl<'a> Resident<'a> {
    /// The runtime launches enough threads that `turns` items each cover every range.
    #[inline(always)]
    pub fn new(context: &'a Context<'a>, turns: usize) -> Self {
        Self { context, turns, arrivals: 0, exchanges: 0, trips: 0, backwards: false }
    }

    /// Whether elements stay in registers from one stage to the next.
    #[inline(always)]
    pub fn holds(&self) -> bool {
        self.turns != 0
    }

    /// Starts a trip round one of the group's loops. Even a loop with no barrier ends on a fault.
    #[inline(always)]
    pub fn trip(&mut self) {
        if self.holds() {
            notes::group_loop();
        }
        self.trips = self.trips.wrapping_add(1);
        if self.trips % 1024 == 0 {
            ptx::leave_on_fault();
        }
    }

    #[inline(always)]
    fn each_held_item(&self, n: usize, mut visit: impl FnMut(usize, usize)) {
        let first = ptx::block() * ptx::threads() * self.turns as u32 + ptx::thread();
        // Written out, since a loop that LLVM left rolled would put the elements in local memory.
        macro_rules! each_turn {
            ($($turn:literal)*) => {$(
                let item = (first + $turn * ptx::threads()) as usize;
                if $turn < self.turns && item < n {
                    visit(item, $turn);
                }
            )*};
        }
        each_turn!(0 1 2 3);
    }

    /// Copies this thread's elements of a buffer into registers.
    #[inline(always)]
    pub unsafe fn hold<T: Pod>(&self, from: *const T, len: usize) -> [T; MOST_TURNS] {
        let mut held = [T::zeroed(); MOST_TURNS];
        // SAFETY: the caller vouches for `len` elements.
        self.each_held_item(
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
        self.each_held_item(
            len,
            #[inline(always)]
            |item, turn| unsafe { *to.add(item) = held[turn] },
        );
    }

    /// Makes a column take its elements from `held`, and keep those up to date.
    #[inline(always)]
    pub fn held<T, const LOAD: bool, const STORE: bool>(
        &self,
        column: Column<T, LOAD, STORE>,
        held: *mut [T; MOST_TURNS],
        write_through: bool,
    ) -> Column<T, LOAD, STORE> {
        Column {
            held: self.holds().then_some(held),
            write_through: write_through || !self.holds(),
            ..column
        }
    }

    #[inline(always)]
    pub unsafe fn sweep<W: Width, S: Space, C: Columns, A: Accumulator>(
        &mut self,
        items: Items<S>,
        columns: C,
        mut total: A,
        item: impl Fn(S::Point, &mut C::Row, &mut A),
    ) -> A {
        let (n, sweep) = (items.0.items(), Sweep { items, columns, item });
        // SAFETY: the caller vouches for the columns, and each item has one owner.
        unsafe {
            if self.holds() {
                self.each_held_item(
                    n,
                    #[inline(always)]
                    |index, turn| sweep.run::<1, A>(index, turn, &mut total),
                );
            } else {
                // The runtime keeps ranges far enough below 2³² that nothing here wraps onto one.
                let (mut index, mut stride) =
                    (ptx::block() * ptx::threads() + ptx::thread(), ptx::blocks() * ptx::threads());
                if self.backwards && index < n as u32 {
                    index += (n as u32 - 1 - index) / stride * stride;
                    stride = stride.wrapping_neg();
                }

                while const { W::IS_WIDE && S::IS_DENSE }
                    && index < n as u32
                    && index.wrapping_add(stride) < n as u32
                {
                    let second = index.wrapping_add(stride);
                    sweep.run_two(index as usize, second as usize, &mut total);
                    index = second.wrapping_add(stride);
                }
                while index < n as u32 {
                    sweep.run::<1, A>(index as usize, 0, &mut total);
                    index = index.wrapping_add(stride);
                }
                self.backwards = !self.backwards;
            }
        }
        notes::item(NO_ITEM as usize);
        total
    }

    /// The runtime picks no resident plan for teams that are larger than a warp.
    #[inline(always)]
    pub unsafe fn teams<const SIZE: usize, S: Space, C: Columns>(
        &mut self,
        items: Items<S>,
        columns: C,
        _shared_bytes: usize,
        team: impl Fn(S::Point, &mut C::Row, &mut Team<SIZE>, Arena),
    ) {
        if const { SIZE <= WARP as usize } {
            // SAFETY: the caller's promise covers this, and the teams have no shared memory.
            unsafe { self.context.teams(items, columns, 0, team) };
            notes::item(NO_ITEM as usize);
        }
    }

    /// Orders every access before it, in any block, before every access after it.
    #[inline(always)]
    pub fn barrier(&mut self) {
        block::meet();
        if ptx::blocks() == 1 {
            return;
        }
        self.arrivals = self.arrivals.wrapping_add(ptx::blocks());
        if ptx::thread() < WARP {
            let counter = self.context.header.partials;
            // SAFETY: the runtime gives the kernel a counter.
            unsafe {
                if ptx::thread() == 0 {
                    ptx::arrive(counter);
                }
                // An acquiring load empties the L1 cache, so only the last one is.
                warp::spin(
                    #[inline(always)]
                    || ptx::load_word(counter).wrapping_sub(self.arrivals) as i32 >= 0,
                );
                ptx::load_acquire(counter);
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
        let (lane, tag) = (ptx::thread(), u64::from(self.exchanges) << 32);
        let address = |block: u32, word: usize| {
            let row = 2 * (word / 4) as u32 + self.exchanges % 2;
            self.context.header.partials
                + MEETING_BYTES
                + EXCHANGE_CELL_BYTES * (row * RESIDENT_BLOCKS + block) as usize
                + word % 4 * 8
        };
        if fenced {
            ptx::fence();
        }
        let block = |turn: u32| turn * WARP + lane;
        // SAFETY: the runtime gives the kernel two cells for each block and four words.
        let gathered = unsafe {
            if lane == 0 {
                join::publish(part, tag, |word| address(ptx::block(), word));
            }
            join::gather(
                RESIDENT_BLOCKS / WARP,
                tag,
                |turn| block(turn) < ptx::blocks(),
                |turn, word| address(block(turn), word),
            )
        };
        if fenced {
            ptx::fence();
        }
        warp::total::<32, A>(gathered)
    }
}
