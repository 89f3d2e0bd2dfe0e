//! A stage's items, cut into chunks for the threads.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::sync::atomic::AtomicU64;

use super::Context;
use crate::space::Item;
use crate::{Accumulator, Columns, Items, Point, Space, Width};

/// The most chunks that a range is cut into.
pub(super) const MOST_CHUNKS: usize = 256;
/// Items per pass of the vectorised loop.
const LANES: usize = 8;

impl Context<'_> {
    /// Runs `item` for each index of the space.
    ///
    /// # Safety
    /// Every column has the items' shape, which the space is inside, and `item` touches them
    /// through its row alone.
    #[inline(always)]
    pub unsafe fn sweep<W: Width, S: Space, C: Columns, A: Accumulator>(
        &self,
        items: Items<S>,
        columns: C,
        identity: A,
        item: impl Fn(S::Point, &mut C::Row, &mut A),
    ) -> A {
        let n = items.0.items();
        if n == 0 {
            return identity;
        }
        // The cut depends on `n` alone, so that a sum does not vary with the threads.
        let size = match n.div_ceil((n / 256).clamp(16, MOST_CHUNKS)) {
            size if size > LANES && W::IS_WIDE => size.next_multiple_of(LANES),
            size => size,
        };
        let chunks = n.div_ceil(size);
        let mut partials = [const { MaybeUninit::<A>::uninit() }; MOST_CHUNKS];
        let room = partials.as_mut_ptr().cast::<A>();
        let sweep = Sweep { columns, item, failed_item: self.failed_item };
        self.share(
            n,
            chunks,
            #[inline(always)]
            move |chunk| {
                let own = chunk * size..chunk * size + size.min(n - chunk * size);
                // SAFETY: each chunk is run once, so its items and its partial are this thread's.
                unsafe { room.add(chunk).write(sweep.run::<W, S, A>(items, own)) }
            },
        );
        // SAFETY: `share` returned, so every chunk has written its partial.
        let written = partials[..chunks].iter().map(|partial| unsafe { partial.assume_init() });
        written.fold(identity, A::combine)
    }
}

struct Sweep<'a, C, F> {
    columns: C,
    item: F,
    failed_item: &'a AtomicU64,
}

impl<C: Columns, F> Sweep<'_, C, F> {
    /// Goes along the last axis, where neither index nor offset needs a division.
    #[inline(always)]
    unsafe fn run<W: Width, S: Space, A: Accumulator>(
        &self,
        items: Items<S>,
        mut own: Range<usize>,
    ) -> A
    where
        F: Fn(S::Point, &mut C::Row, &mut A),
    {
        let (mut wide, mut narrow) = ([A::identity(); LANES], [A::identity()]);
        while !own.is_empty() {
            let Some((first, run)) = items.find(own.start) else {
                own.start += 1;
                continue;
            };
            let (run, mut done) = (run.min(own.len()), 0);
            // SAFETY: the caller vouches for the items.
            unsafe {
                while W::IS_WIDE && S::STEP == 1 && run - done >= LANES {
                    self.lanes(advanced(first, done), &mut wide);
                    done += LANES;
                }
                for done in done..run {
                    self.lanes(advanced(first, done * S::STEP), &mut narrow);
                }
            }
            own.start += run;
        }
        if W::IS_WIDE { wide.into_iter().fold(narrow[0], A::combine) } else { narrow[0] }
    }

    #[inline(always)]
    unsafe fn lanes<const N: usize, P: Point, A>(&self, first: Item<P>, totals: &mut [A; N])
    where
        F: Fn(P, &mut C::Row, &mut A),
    {
        // SAFETY: the caller vouches for the items.
        let mut lanes = unsafe { self.columns.load::<N>(first.offset, 0) };
        for (lane, total) in totals.iter_mut().enumerate() {
            let (mut row, Item { index, offset }) = (C::get(&lanes, lane), advanced(first, lane));
            Context::blaming(
                self.failed_item,
                offset,
                #[inline(always)]
                || (self.item)(index, &mut row, total),
            );
            C::set(&mut lanes, lane, row);
        }
        // SAFETY: as above.
        unsafe { self.columns.store::<_, false>(first.offset, 0, lanes) };
    }
}

#[inline(always)]
fn advanced<P: Point>(Item { index, offset }: Item<P>, by: usize) -> Item<P> {
    Item { index: index.with_last(index.last() + by), offset: offset.wrapping_add(by) }
}
