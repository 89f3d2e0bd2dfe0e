//! Items that work together, in phases.
//!
//! A team's own code is the same for all its items: a GPU runs it on each of their threads, and the
//! CPU runs it once. Only a phase tells items apart. It takes the team mutably, so it cannot hold
//! another phase or a collective, and no barrier can be under a condition that items disagree on.

use core::ops::Range;

use crate::reduce::Combined;
use crate::sealed::Sealed;
use crate::shared::with_part;
use crate::target::team::{self, Values};
use crate::{
    Accumulator, Max, Min, Number, Point, Reduce, Room, Scalar, Share, Shared, Sum, Unchanging,
};

/// The CPU keeps all the items' values on one thread's stack.
const MOST_PRIVATE_BYTES: usize = 4 << 20;

/// The `SIZE` items of one index of a `teams` step.
pub struct Team<const SIZE: usize>(());

/// A value for each of a team's items, which lasts from one phase to the next.
pub struct Private<T, const SIZE: usize>(pub(crate) Values<T, SIZE>);

/// What a collective runs over: a range, dealt out among the items, or each item's [`Private`] value.
pub trait Over<const SIZE: usize>: Sealed {
    /// What the collective's closure is given.
    type Value;

    /// Combines the parts that this thread has.
    ///
    /// # Safety
    /// The team's own code learns nothing from them that differs between the items.
    #[doc(hidden)]
    unsafe fn fold<A: Accumulator>(self, part: impl Fn(Self::Value) -> A) -> A;
}

impl Sealed for Range<usize> {}
impl<T, const SIZE: usize> Sealed for &Private<T, SIZE> {}

impl<const SIZE: usize> Over<SIZE> for Range<usize> {
    type Value = usize;

    #[inline(always)]
    unsafe fn fold<A: Accumulator>(self, part: impl Fn(usize) -> A) -> A {
        team::fold::<SIZE, A>(self, part)
    }
}

impl<T: Copy, const SIZE: usize> Over<SIZE> for &Private<T, SIZE> {
    type Value = T;

    #[inline(always)]
    unsafe fn fold<A: Accumulator>(self, part: impl Fn(T) -> A) -> A {
        team::fold_values::<T, SIZE, A>(&self.0, part)
    }
}

impl<const SIZE: usize> Team<SIZE> {
    /// # Safety
    /// All of the team's items get here together, and there is no other `Team` for them.
    /// `SIZE` [is a team's size](crate::is_team_size), which the macro checks at the user's line.
    #[inline(always)]
    pub(crate) unsafe fn new() -> Self {
        Self(())
    }

    /// The number of items.
    #[inline(always)]
    pub const fn size(&self) -> usize {
        SIZE
    }

    /// Runs a phase: each item gets its number and its part of `shares`. What the phase writes is
    /// there for all items afterwards.
    #[inline(always)]
    pub fn each<S: Share<SIZE>>(
        &mut self,
        mut shares: S,
        phase: impl for<'p> Fn(usize, S::Part<'p>) + Unchanging,
    ) {
        team::phase::<SIZE>(
            S::WRITES_MEMORY,
            #[inline(always)]
            || {
                for item in team::items::<SIZE>() {
                    // SAFETY: each item takes its own part, once.
                    unsafe {
                        with_part(
                            &mut shares,
                            item,
                            #[inline(always)]
                            |part| phase(item, part),
                        )
                    };
                }
            },
        );
    }

    /// Runs a phase that deals the numbers of `range` to the items in turn, as cards are dealt. Each
    /// call gets its number, and that item's part of `shares`.
    #[inline(always)]
    pub fn deal<S: Share<SIZE>>(
        &mut self,
        range: Range<usize>,
        mut shares: S,
        visit: impl for<'p> Fn(usize, S::Part<'p>) + Unchanging,
    ) {
        let start = range.start;
        team::phase::<SIZE>(
            S::WRITES_MEMORY,
            #[inline(always)]
            || {
                team::deal::<SIZE>(
                    range,
                    #[inline(always)]
                    |number| {
                        // SAFETY: the part is that of the item which is running.
                        unsafe {
                            with_part(
                                &mut shares,
                                (number - start) % SIZE,
                                #[inline(always)]
                                |part| visit(number, part),
                            )
                        };
                    },
                );
            },
        );
    }

    /// Runs a phase in which each element of `shared` is visited once, by some item.
    #[inline(always)]
    pub fn update<T, P: Point>(
        &mut self,
        shared: &mut Shared<'_, T, P>,
        visit: impl Fn(P, &mut T) + Unchanging,
    ) {
        team::phase::<SIZE>(
            true,
            #[inline(always)]
            || {
                // SAFETY: each element is inside, and goes to one item.
                team::cover::<SIZE, P>(
                    shared.covering(),
                    #[inline(always)]
                    |index| unsafe {
                        if index.is_inside(shared.shape()) {
                            visit(index, &mut *shared.address(index));
                        }
                    },
                );
            },
        );
    }

    /// Gives the team an array in shared memory, and runs a phase that fills it. In a step it is
    /// written `t.shared::<T>(shape, |index| value)`, and the macro finds the room.
    #[inline(always)]
    pub fn shared<'a, T: crate::Element, P: Point>(
        &mut self,
        room: Room<'a, T, P>,
        value: impl Fn(P) -> T + Unchanging,
    ) -> Shared<'a, T, P> {
        let Room(mut shared) = room;
        self.update(
            &mut shared,
            #[inline(always)]
            |index, element| *element = value(index),
        );
        shared
    }

    /// Gives each item a value of its own, from its number.
    #[inline(always)]
    pub fn private<T: Copy + 'static>(
        &mut self,
        value: impl Fn(usize) -> T + Unchanging,
    ) -> Private<T, SIZE> {
        const {
            assert!(
                size_of::<T>() * SIZE <= MOST_PRIVATE_BYTES,
                "the values of one `private` take at most 4 MiB in a team: use a view of a `temp`"
            );
        }
        Private(team::values::<T, SIZE>(value))
    }

    #[inline(always)]
    fn total<O: Over<SIZE>, A: Accumulator>(over: O, part: impl Fn(O::Value) -> A) -> A {
        // SAFETY: only the team's total gets out.
        team::total::<SIZE, A>(unsafe { over.fold(part) })
    }

    /// The sum of the closure's values.
    #[inline(always)]
    pub fn sum<O: Over<SIZE>, T: Number>(
        &mut self,
        over: O,
        value: impl Fn(O::Value) -> T + Unchanging,
    ) -> T {
        Self::total(
            over,
            #[inline(always)]
            |each| Sum(value(each)),
        )
        .0
        .canonical()
    }

    /// The least of the closure's values.
    #[inline(always)]
    pub fn min<O: Over<SIZE>, T: Number>(
        &mut self,
        over: O,
        value: impl Fn(O::Value) -> T + Unchanging,
    ) -> T {
        Self::total(
            over,
            #[inline(always)]
            |each| Min(value(each)),
        )
        .0
        .canonical()
    }

    /// The greatest of the closure's values.
    #[inline(always)]
    pub fn max<O: Over<SIZE>, T: Number>(
        &mut self,
        over: O,
        value: impl Fn(O::Value) -> T + Unchanging,
    ) -> T {
        Self::total(
            over,
            #[inline(always)]
            |each| Max(value(each)),
        )
        .0
        .canonical()
    }

    /// The closure's values, combined by their own operator.
    #[inline(always)]
    pub fn reduce<O: Over<SIZE>, T: Reduce>(
        &mut self,
        over: O,
        value: impl Fn(O::Value) -> T + Unchanging,
    ) -> T {
        let total = Self::total(
            over,
            #[inline(always)]
            |each| Combined(value(each)),
        )
        .0;
        // Items must agree even if the operator is not as commutative as it should be.
        team::broadcast::<T, SIZE>(&team::values::<T, SIZE>(|_| total), 0)
    }

    /// How often the closure votes `true`.
    #[inline(always)]
    pub fn count<O: Over<SIZE>>(
        &mut self,
        over: O,
        vote: impl Fn(O::Value) -> bool + Unchanging,
    ) -> usize {
        Self::total(
            over,
            #[inline(always)]
            |each| Sum(usize::from(vote(each))),
        )
        .0
    }

    /// Whether the closure ever votes `true`.
    #[inline(always)]
    pub fn any<O: Over<SIZE>>(
        &mut self,
        over: O,
        vote: impl Fn(O::Value) -> bool + Unchanging,
    ) -> bool {
        // SAFETY: only the team's verdict gets out.
        let Max(any) = unsafe {
            over.fold(
                #[inline(always)]
                |each| Max(u32::from(vote(each))),
            )
        };
        team::any::<SIZE>(any != 0)
    }

    /// Whether the closure always votes `true`.
    #[inline(always)]
    pub fn all<O: Over<SIZE>>(
        &mut self,
        over: O,
        vote: impl Fn(O::Value) -> bool + Unchanging,
    ) -> bool {
        !self.any(
            over,
            #[inline(always)]
            |each| !vote(each),
        )
    }

    /// Replaces each item's value with the combination of those of the items before it, and
    /// returns that of all.
    #[inline(always)]
    pub fn scan<T: Reduce>(&mut self, values: &mut Private<T, SIZE>) -> T {
        team::scan::<T, SIZE>(&mut values.0)
    }

    /// The value of one item. Panics if there is no such item.
    #[inline(always)]
    #[track_caller]
    pub fn broadcast<T: Scalar>(&mut self, values: &Private<T, SIZE>, item: usize) -> T {
        let () = [(); SIZE][item];
        team::broadcast::<T, SIZE>(&values.0, item)
    }

    /// Gives each item the value of the item that `source` names for it, modulo the team's size.
    #[inline(always)]
    pub fn shuffle<T: Scalar>(
        &mut self,
        values: &Private<T, SIZE>,
        source: impl Fn(usize) -> usize + Unchanging,
    ) -> Private<T, SIZE> {
        Private(team::shuffle::<T, SIZE>(
            &values.0,
            #[inline(always)]
            |item| source(item) % SIZE,
        ))
    }
}
