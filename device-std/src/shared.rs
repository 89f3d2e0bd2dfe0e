//! Memory that a team's items share, and the parts of it that each gets in a phase.

use core::marker::PhantomData;
use core::ops::Deref;
use core::panic::Location;

use crate::sealed::Sealed;
use crate::target::team;
use crate::{Atomic, Grid, OrderDependent, Point, Private};

/// The alignment of each array in shared memory.
pub(crate) const ALIGNMENT: usize = 16;

/// An array that belongs to one team: in shared memory, or its chunk, row or tile of a buffer.
///
/// Anything in the team can read it as a [`Grid`]. Only a phase can write it, and that phase then
/// cannot read any element but an item's own.
pub struct Shared<'a, T, P = usize> {
    grid: Grid<'a, T, P>,
    /// The shape before any edge cut it short, which the compiler may know.
    bound: P,
}

impl<'a, T, P: Point> Deref for Shared<'a, T, P> {
    type Target = Grid<'a, T, P>;

    #[inline(always)]
    fn deref(&self) -> &Grid<'a, T, P> {
        &self.grid
    }
}

impl<'a, T, P: Point> Shared<'a, T, P> {
    /// # Safety
    /// The grid is one team's to write, and fits `bound`.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn new(grid: Grid<'a, T, P>, bound: P) -> Self {
        Self { grid, bound }
    }

    /// A shape that holds every element. A constant is best, but a large bound may be far too large.
    #[inline(always)]
    pub(crate) fn covering(&self) -> P {
        if self.bound.volume() <= 1 << 16 { self.bound.narrowed() } else { self.shape() }
    }

    /// For a phase: gives item `k` the `k`th tile of this size, counting along rows. Tiles are
    /// smaller at an edge, and empty past the last. The phase panics if there are more than items.
    #[inline(always)]
    pub fn tiles(&mut self, size: P) -> Tiles<'_, T, P> {
        let counts = self.bound.pairwise(size, usize::div_ceil);
        // SAFETY: `self` stays borrowed.
        Tiles { whole: unsafe { self.alias() }, size, counts }
    }

    /// For a phase: gives every item all the elements, as atomics.
    #[inline(always)]
    #[track_caller]
    pub fn atomic(&mut self) -> Atomics<'_, Atomic<T, true>, P> {
        // This is above the label of any buffer.
        let label = Location::caller().line() << 16 | Location::caller().column();
        // SAFETY: `self` stays borrowed, and the wrapper is transparent.
        Atomics(unsafe { self.alias() }.labelled::<true>(label))
    }

    /// Like [`atomic`](Self::atomic), with operations whose results depend on the items' order.
    #[inline(always)]
    pub fn order_dependent(&mut self) -> Atomics<'_, OrderDependent<T, true>, P> {
        // SAFETY: as above.
        Atomics(unsafe { self.alias() })
    }
}

/// The shape of an array in shared memory: a [`Point`], or [`padded`].
pub trait Layout: Copy + Sealed {
    /// An index.
    type Point: Point;

    /// The shape, and that of the memory.
    #[doc(hidden)]
    fn shapes(self) -> [Self::Point; 2];
}

impl<P: Point> Layout for P {
    type Point = P;

    #[inline(always)]
    fn shapes(self) -> [P; 2] {
        [self; 2]
    }
}

/// What [`padded`] returns.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Padded<P>(P, usize);

// SAFETY: every point is made of `usize`s, so there is no padding between the fields.
unsafe impl<P: Point> bytemuck::Zeroable for Padded<P> {}
// SAFETY: as above.
unsafe impl<P: Point> bytemuck::Pod for Padded<P> {}

/// `shape` with unused elements after each row, so that a column is spread over the memory's banks.
#[inline(always)]
pub const fn padded<P: Point>(shape: P, elements: usize) -> Padded<P> {
    Padded(shape, elements)
}

impl<P> Sealed for Padded<P> {}

impl<P: Point> Layout for Padded<P> {
    type Point = P;

    #[inline(always)]
    fn shapes(self) -> [P; 2] {
        [self.0, self.0.with_last(self.0.last().saturating_add(self.1))]
    }
}

/// Shared memory that [`Team::shared`](crate::Team::shared) has yet to fill.
pub struct Room<'a, T, P>(pub(crate) Shared<'a, T, P>);

/// What is left of a team's shared memory.
#[doc(hidden)]
pub struct Arena<'a>(pub(crate) *mut u8, pub(crate) PhantomData<&'a ()>);

impl Arena<'_> {
    /// How much of it an array takes, or `usize::MAX` if that is more.
    #[inline(always)]
    pub fn bytes<T>(layout: impl Layout) -> usize {
        const { assert!(align_of::<T>() <= ALIGNMENT, "shared memory is aligned to 16 bytes") };
        let bytes = layout.shapes()[1].volume().saturating_mul(size_of::<T>());
        bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX)
    }

    /// # Safety
    /// There are that many bytes left, and the team runs for as long as `_team` is borrowed.
    #[inline(always)]
    pub unsafe fn take<'a, T, L: Layout>(
        &mut self,
        layout: L,
        _team: &'a (),
    ) -> Room<'a, T, L::Point> {
        let ([shape, memory], first) = (layout.shapes(), self.0);
        // SAFETY: the caller vouches for the room, and no later array overlaps it.
        unsafe {
            core::hint::assert_unchecked(first.addr().is_multiple_of(ALIGNMENT));
            self.0 = first.add(Self::bytes::<T>(layout));
            Room(Shared::new(Grid::from_raw(first.cast(), shape, memory), shape))
        }
    }
}

/// What a phase can hand out among a team's items.
///
/// | Share | Each item gets |
/// |---|---|
/// | `()` | nothing |
/// | `&mut private` | `&mut T`, its own value |
/// | `&mut shared` | an iterator over the index and `&mut T` of every `SIZE`th element |
/// | `shared.tiles(size)` | a [`Grid`] of its own |
/// | `shared.atomic()`, `shared.order_dependent()` | a [`Grid`] of atomics |
/// | `atomic(buffer)`, `order_dependent(buffer)` | the same, of the whole buffer |
/// | a tuple of these | a tuple of those |
///
/// # Safety
/// The parts of different items share nothing that is not atomic.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be handed out among a team's items",
    note = "a phase takes `()`, `&mut` a private or shared value, tiles, atomics, or a tuple of those"
)]
pub unsafe trait Share<const SIZE: usize> {
    /// What one item gets.
    type Part<'p>;
    #[doc(hidden)]
    const WRITES_MEMORY: bool;

    /// # Safety
    /// No other part for `item` is alive, and this one ends with the phase.
    #[doc(hidden)]
    unsafe fn part<'p>(&mut self, item: usize, copy: &'p mut Self::Copy) -> Self::Part<'p>;

    /// An item's private values, which a phase works on apart so that they can stay in registers.
    #[doc(hidden)]
    type Copy: Default;
    #[doc(hidden)]
    #[inline(always)]
    fn put_back(&mut self, _item: usize, _copy: Self::Copy) {}
}

/// Runs `phase` on an item's part of `shares`.
///
/// # Safety
/// No other part for `item` is alive.
#[inline(always)]
pub(crate) unsafe fn with_part<S: Share<SIZE>, const SIZE: usize>(
    shares: &mut S,
    item: usize,
    phase: impl for<'p> FnOnce(S::Part<'p>),
) {
    let mut copy = S::Copy::default();
    // SAFETY: the caller vouches for the item, and the part ends with the call.
    phase(unsafe { shares.part(item, &mut copy) });
    shares.put_back(item, copy);
}

// SAFETY: each item has a value of its own.
unsafe impl<T: Copy + 'static, const SIZE: usize> Share<SIZE> for &mut Private<T, SIZE> {
    type Part<'p> = &'p mut T;
    type Copy = Option<T>;
    const WRITES_MEMORY: bool = false;

    #[inline(always)]
    unsafe fn part<'p>(&mut self, item: usize, copy: &'p mut Option<T>) -> &'p mut T {
        let own = &mut self.0[team::place(item)];
        if size_of::<T>() <= team::MOST_COPIED_BYTES {
            return copy.insert(*own);
        }
        // SAFETY: the caller vouches for the lifetime.
        unsafe { &mut *core::ptr::from_mut(own) }
    }

    #[inline(always)]
    fn put_back(&mut self, item: usize, copy: Option<T>) {
        if let Some(value) = copy {
            self.0[team::place(item)] = value;
        }
    }
}

/// One item's elements of a [`Shared`], with their indices.
pub struct Elements<'p, T, P, const SIZE: usize> {
    whole: Grid<'p, T, P>,
    item: usize,
    round: usize,
    elements: PhantomData<&'p mut T>,
}

impl<'p, T, P: Point, const SIZE: usize> Iterator for Elements<'p, T, P, SIZE> {
    type Item = (P, &'p mut T);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (count, offset) = (self.whole.len(), self.round * SIZE + self.item);
        // The rounds are the same for every item, which lets the compiler unroll the loop.
        let is_inside =
            (self.round < count.div_ceil(SIZE)) & (count.is_multiple_of(SIZE) | (offset < count));
        self.round += 1;
        // Without a branch, the compiler sees that the address is not the null that stands for `None`.
        let index = self.whole.shape().at(if is_inside { offset } else { 0 });
        // SAFETY: the element is inside or the first, and no other item or round has its offset.
        unsafe {
            let address = self.whole.address(index);
            is_inside.then(|| (index, &mut *address))
        }
    }
}

// SAFETY: an element goes to the item that its offset leaves as a remainder.
unsafe impl<T: 'static, P: Point, const SIZE: usize> Share<SIZE> for &mut Shared<'_, T, P> {
    type Part<'p> = Elements<'p, T, P, SIZE>;
    type Copy = ();
    const WRITES_MEMORY: bool = true;

    #[inline(always)]
    unsafe fn part<'p>(&mut self, item: usize, (): &'p mut ()) -> Self::Part<'p> {
        // SAFETY: the caller vouches for the lifetime.
        let whole = unsafe { self.alias() };
        Elements { whole, item, round: 0, elements: PhantomData }
    }
}

/// What [`Shared::tiles`] returns.
pub struct Tiles<'a, T, P> {
    whole: Grid<'a, T, P>,
    size: P,
    counts: P,
}

// SAFETY: tiles do not overlap, and each item has another.
unsafe impl<T: 'static, P: Point, const SIZE: usize> Share<SIZE> for Tiles<'_, T, P> {
    type Part<'p> = Grid<'p, T, P>;
    type Copy = ();
    const WRITES_MEMORY: bool = true;

    #[inline(always)]
    unsafe fn part<'p>(&mut self, item: usize, (): &'p mut ()) -> Grid<'p, T, P> {
        assert!(self.counts.volume() <= SIZE, "there are more tiles than the team has items");
        let index = if item < self.counts.volume() { self.counts.at(item) } else { self.counts };
        // SAFETY: the caller vouches for the lifetime.
        unsafe { self.whole.alias().tile(index, self.size) }
    }
}

/// Atomics that a phase can hand to all its items. The team's own code cannot reach them, since a
/// GPU runs that once for each item.
pub struct Atomics<'a, A, P = usize>(Grid<'a, A, P>);

impl<'a, A, P: Point> Atomics<'a, A, P> {
    /// # Safety
    /// The elements of `grid` are atomics, which nothing uses in another way meanwhile.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn new(grid: Grid<'a, A, P>) -> Self {
        Self(grid)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn again(&self) -> Atomics<'_, A, P> {
        // SAFETY: atomics may be shared.
        Atomics(unsafe { self.0.alias() })
    }
}

/// All of an [`Atomics`], as one item of a phase sees it.
pub struct AtomicGrid<'p, A, P>(Grid<'p, A, P>);

impl<'p, A, P> Deref for AtomicGrid<'p, A, P> {
    type Target = Grid<'p, A, P>;

    #[inline(always)]
    fn deref(&self) -> &Grid<'p, A, P> {
        &self.0
    }
}

// SAFETY: the items share only atomics.
unsafe impl<A: 'static, P: Point, const SIZE: usize> Share<SIZE> for Atomics<'_, A, P> {
    type Part<'p> = AtomicGrid<'p, A, P>;
    type Copy = ();
    const WRITES_MEMORY: bool = true;

    #[inline(always)]
    unsafe fn part<'p>(&mut self, _: usize, (): &'p mut ()) -> Self::Part<'p> {
        // SAFETY: the caller vouches for the lifetime.
        AtomicGrid(unsafe { self.0.alias() })
    }
}

macro_rules! tuples {
    ($(($($share:ident $position:tt),*))*) => {$(
        // SAFETY: each member's parts are disjoint, and the members are borrowed apart.
        unsafe impl<$($share: Share<SIZE>,)* const SIZE: usize> Share<SIZE> for ($($share,)*) {
            type Part<'p> = ($($share::Part<'p>,)*);
            type Copy = ($($share::Copy,)*);
            const WRITES_MEMORY: bool = false $(|| $share::WRITES_MEMORY)*;

            #[inline(always)]
            #[allow(clippy::unused_unit, reason = "for the empty tuple")]
            unsafe fn part<'p>(&mut self, _item: usize, _copy: &'p mut Self::Copy) -> Self::Part<'p> {
                // SAFETY: the caller's promise covers each member.
                ($(unsafe { self.$position.part(_item, &mut _copy.$position) },)*)
            }

            #[inline(always)]
            fn put_back(&mut self, _item: usize, _copy: Self::Copy) {
                $(self.$position.put_back(_item, _copy.$position);)*
            }
        }
    )*};
}
tuples!(() (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
