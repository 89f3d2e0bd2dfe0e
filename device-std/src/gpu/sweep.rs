//! A stage's items, dealt to the threads of a grid.

use super::bundle::Crew;
use super::{Context, ptx};
use crate::abi::notes;
use crate::abi::{LAYERS, NO_ITEM, STAGE_THREADS, lanes};
use crate::space::Item;
use crate::{Accumulator, Columns, Items, Point, Space, Width};

const TILE: usize = STAGE_THREADS as usize;
/// Three blocks' worth. Left alone, the assembler takes too few to have several layers' loads on their
/// way. A stencil that needs more has enough loads in one layer.
const LAYERED_REGISTERS: usize = 80;

#[allow(clippy::missing_safety_doc, reason = "documented on the CPU's context")]
impl Context<'_> {
    #[inline(always)]
    pub unsafe fn sweep<W: Width, S: Space, C: Columns, A: Accumulator>(
        &self,
        items: Items<S>,
        columns: C,
        _identity: A,
        item: impl Fn(S::Point, &mut C::Row, &mut A),
    ) -> A {
        let sweep = Sweep { items, columns, item };
        // SAFETY: the caller's promise covers each of these.
        unsafe {
            if const { W::IS_BUNDLED } {
                sweep.run_in_crew::<W, A>(self.crew.unwrap_or_default())
            } else if const { !W::IS_WIDE || !S::IS_DENSE || lanes(C::WIDEST) == 1 } {
                self.sweep_by::<1, S, C, A>(&sweep, W::IS_CALLED)
            } else if const { lanes(C::WIDEST) == 2 } {
                self.sweep_by::<2, S, C, A>(&sweep, W::IS_CALLED)
            } else if const { lanes(C::WIDEST) == 4 } {
                self.sweep_by::<4, S, C, A>(&sweep, W::IS_CALLED)
            } else {
                self.sweep_by::<8, S, C, A>(&sweep, W::IS_CALLED)
            }
        }
    }

    /// Gives each thread `N` neighbouring items at a time, unless there are threads to spare.
    #[inline(always)]
    unsafe fn sweep_by<const N: usize, S: Space, C: Columns, A: Accumulator>(
        &self,
        sweep: &Sweep<S, C, impl Fn(S::Point, &mut C::Row, &mut A)>,
        may_be_unaligned: bool,
    ) -> A {
        let (n, mut total, mut done) = (sweep.items.0.items(), A::identity(), 0);
        // SAFETY: the two calls split the items, and the first starts at zero.
        unsafe {
            if const { N > 1 }
                && n > ptx::blocks() as usize * TILE
                && (!may_be_unaligned || sweep.columns.are_aligned())
            {
                self.deal(
                    n / N,
                    TILE,
                    ptx::thread(),
                    #[inline(always)]
                    |vector| sweep.run::<N, A>(vector * N, 0, &mut total),
                );
                done = n - n % N;
            } else if const { N == 1 && S::HAS_LAYERS }
                && n > ptx::blocks() as usize * TILE * (LAYERS - 1)
                && notes::fits_in(LAYERED_REGISTERS) != 0
            {
                let [layers, each] = sweep.items.0.layers();
                self.deal_runs(
                    [layers / LAYERS, each].count() as u32,
                    #[inline(always)]
                    |number| {
                        let [stack, item] = [0, each].at(number);
                        sweep.run_layers(stack * LAYERS, item, &mut total);
                    },
                );
                done = layers / LAYERS * LAYERS * each;
            }
            self.deal(
                n - done,
                TILE,
                ptx::thread(),
                #[inline(always)]
                |item| sweep.run::<1, A>(done + item, 0, &mut total),
            );
        }
        notes::item(NO_ITEM as usize);
        total
    }

    /// Like [`deal`](Self::deal), but each block gets one run of tiles, so that a stencil finds the
    /// rows beside its own in the multiprocessor's cache. Any blocks to spare are the first, which
    /// `deal` turns to first. `count` is at most 2³⁰.
    #[inline(always)]
    fn deal_runs(&self, count: u32, mut visit: impl FnMut(usize)) {
        let run = count.div_ceil(STAGE_THREADS).div_ceil(ptx::blocks().max(1)) * STAGE_THREADS;
        // Measured from the last block's, so a spare block's run is past the other end.
        let from_last = (ptx::blocks() - 1 - ptx::block()) * run;
        let (start, end) = match self.header.backwards {
            0 => {
                let end = count.next_multiple_of(STAGE_THREADS).saturating_sub(from_last);
                (end.saturating_sub(run), end)
            }
            _ => (from_last, from_last + run),
        };
        let (mut number, end) = (start + ptx::thread(), count.min(end));
        while number < end {
            visit(number as usize);
            number += STAGE_THREADS;
        }
    }

    /// Deals the numbers below `count` to the blocks, `tile` at a time, and visits those that are
    /// at `place` in this block's tiles.
    #[inline(always)]
    pub(super) fn deal(&self, count: usize, tile: usize, place: u32, mut visit: impl FnMut(usize)) {
        let (mut first, mut stride) = (ptx::block() as usize * tile, ptx::blocks() as usize * tile);
        let mut end = count;
        if self.header.backwards != 0 {
            end = count.next_multiple_of(tile);
            (first, stride) = (end.wrapping_sub(first + tile), stride.wrapping_neg());
        }
        // Going backwards, the end is where `first` wraps.
        while first < end {
            if first + (place as usize) < count {
                visit(first + place as usize);
            }
            first = first.wrapping_add(stride);
        }
    }
}

/// What a stage does for its items.
pub(super) struct Sweep<S: Space, C, F> {
    pub items: Items<S>,
    pub columns: C,
    pub item: F,
}

impl<S: Space, C: Columns, F> Sweep<S, C, F> {
    /// Runs items `first..first + N`.
    ///
    /// # Safety
    /// As for [`Columns::load`]. Only a dense space has several items at a time.
    #[inline(always)]
    pub unsafe fn run<const N: usize, A>(&self, first: usize, turn: usize, total: &mut A)
    where
        F: Fn(S::Point, &mut C::Row, &mut A),
    {
        let Some((item, _)) = self.items.find(first) else { return };
        // SAFETY: the caller vouches for the items.
        unsafe {
            let mut lanes = self.columns.load::<N>(item.offset, turn);
            self.run_loaded::<N, A>(&mut lanes, first, total);
            self.columns.store::<N, true>(item.offset, turn, lanes);
        }
    }

    /// Runs two items of a dense space. An elementwise one has few loads, so it pays to have the
    /// second's on their way early.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[inline(always)]
    pub unsafe fn run_two<A>(&self, first: usize, second: usize, total: &mut A)
    where
        F: Fn(S::Point, &mut C::Row, &mut A),
    {
        // SAFETY: the caller vouches for the items.
        unsafe {
            let mut ahead = self.columns.load::<1>(second, 0);
            self.run::<1, A>(first, 0, total);
            self.run_loaded::<1, A>(&mut ahead, second, total);
            self.columns.store::<1, true>(second, 0, ahead);
        }
    }

    /// The runtime bundles only ranges far below 2³².
    #[inline(always)]
    unsafe fn run_in_crew<W: Width, A: Accumulator>(&self, Crew { rank, threads, .. }: Crew) -> A
    where
        F: Fn(S::Point, &mut C::Row, &mut A),
    {
        let (mut item, mut total, n) = (rank, A::identity(), self.items.0.items() as u32);
        // SAFETY: the caller vouches for the items.
        unsafe {
            while const { W::IS_WIDE && S::IS_DENSE } && item + threads < n {
                self.run_two(item as usize, (item + threads) as usize, &mut total);
                item += 2 * threads;
            }
            while item < n {
                self.run::<1, A>(item as usize, 0, &mut total);
                item += threads;
            }
        }
        notes::item(NO_ITEM as usize);
        total
    }

    /// Runs an item of each of the layers from `first` on, and stores their elements at the end, so
    /// that all their loads can be on their way together.
    #[inline(always)]
    unsafe fn run_layers<A>(&self, first: usize, item: usize, total: &mut A)
    where
        F: Fn(S::Point, &mut C::Row, &mut A),
    {
        let [Some(a), Some(b), Some(c), Some(d)] = [0, 1, 2, 3].map(
            #[inline(always)]
            |layer| self.items.find_in(first + layer, item),
        ) else {
            // SAFETY: the caller vouches for the items.
            return (first..first + LAYERS).for_each(
                #[inline(always)]
                |layer| unsafe {
                    self.run::<1, A>(layer * self.items.0.layers()[1] + item, 0, total)
                },
            );
        };
        macro_rules! together {
            ($($item:ident)*) => {
                $(let mut $item = ($item, self.columns.load::<1>($item.offset, 0));)*
                $(self.run_lane(&mut $item.1, 0, $item.0, total);)*
                $(self.columns.store::<1, true>($item.0.offset, 0, $item.1);)*
            };
        }
        // SAFETY: as above.
        unsafe {
            together!(a b c d);
        }
    }

    #[inline(always)]
    fn run_lane<const N: usize, A>(
        &self,
        lanes: &mut C::Lanes<N>,
        lane: usize,
        item: Item<S::Point>,
        total: &mut A,
    ) where
        F: Fn(S::Point, &mut C::Row, &mut A),
    {
        let mut row = C::get(lanes, lane);
        notes::item(item.offset);
        (self.item)(item.index, &mut row, total);
        C::set(lanes, lane, row);
    }

    #[inline(always)]
    fn run_loaded<const N: usize, A>(&self, lanes: &mut C::Lanes<N>, first: usize, total: &mut A)
    where
        F: Fn(S::Point, &mut C::Row, &mut A),
    {
        // Like `unrolled`, but the compiler is spared the copies that it would only throw away.
        macro_rules! each_lane {
            ($($lane:literal)*) => {$(
                if const { $lane < N } && let Some((item, _)) = self.items.find(first + $lane) {
                    self.run_lane(lanes, $lane, item, total);
                }
            )*};
        }
        each_lane!(0 1 2 3 4 5 6 7);
    }
}
