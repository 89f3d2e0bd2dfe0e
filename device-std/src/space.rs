//! The sets of indices that a step can run over.

use crate::Point;

/// A set of indices, numbered from zero as items.
///
/// # Safety
/// No two items have the same index, each index is in the set, and `locate` gives the same answer
/// every time.
pub unsafe trait Space: Copy {
    /// An index.
    type Point: Point;
    /// Whether each item's element is at the offset of the item's number.
    const IS_DENSE: bool = false;
    /// How far apart the items of a run are.
    const STEP: usize = 1;

    /// The number of items.
    fn items(self) -> usize;

    /// The index of an item, unless it falls off a ragged edge, and how many items from this one
    /// on form a run along the last axis.
    fn locate(self, item: usize) -> Option<(Self::Point, usize)>;
}

/// A set of indices that can say which belong to it.
pub trait Subset: Copy {
    /// An index.
    type Point: Point;

    /// Whether `index`, which is inside the buffer, is in the set.
    fn contains(self, index: Self::Point) -> bool;
}

/// A step's space, in the shape of the buffers that it owns elements of.
#[derive(Clone, Copy)]
pub struct Items<S: Space>(pub S, pub S::Point);

/// Where one item is.
#[derive(Clone, Copy)]
pub(crate) struct Item<P> {
    pub index: P,
    pub offset: usize,
}

impl<S: Space> Items<S> {
    /// The item, and the length of its run.
    #[inline(always)]
    pub(crate) fn find(self, item: usize) -> Option<(Item<S::Point>, usize)> {
        let (index, run) = self.0.locate(item)?;
        Some((Item { index, offset: if S::IS_DENSE { item } else { index.offset(self.1) } }, run))
    }
}

/// Every index of a shape.
#[derive(Clone, Copy)]
pub struct Whole<P>(pub P);

// SAFETY: `at` is one to one.
unsafe impl<P: Point> Space for Whole<P> {
    type Point = P;
    const IS_DENSE: bool = true;

    #[inline(always)]
    fn items(self) -> usize {
        self.0.volume()
    }

    #[inline(always)]
    fn locate(self, item: usize) -> Option<(P, usize)> {
        let index = self.0.at(item);
        Some((index, self.0.last() - index.last()))
    }
}

/// The indices from a start up to an end, along each axis.
#[derive(Clone, Copy)]
pub struct Region<P>(pub P, pub P);

impl<P: Point> Region<P> {
    /// All of `shape` but a border of `width`.
    #[inline(always)]
    pub fn core(shape: P, width: usize) -> Self {
        let start = P::from_axes(|axis| shape.axis(axis).min(width));
        Self(start, shape.pairwise(start, |size, start| start.max(size - start)))
    }

    #[inline(always)]
    fn size(self) -> P {
        self.1.pairwise(self.0, usize::saturating_sub)
    }
}

// SAFETY: a shifted `Whole`.
unsafe impl<P: Point> Space for Region<P> {
    type Point = P;

    #[inline(always)]
    fn items(self) -> usize {
        self.size().volume()
    }

    #[inline(always)]
    fn locate(self, item: usize) -> Option<(P, usize)> {
        let (index, run) = Whole(self.size()).locate(item)?;
        Some((index.pairwise(self.0, usize::wrapping_add), run))
    }
}

impl<P: Point> Subset for Region<P> {
    type Point = P;

    #[inline(always)]
    fn contains(self, index: P) -> bool {
        index.pairwise(self.0, usize::wrapping_sub).is_inside(self.size())
    }
}

/// What a region, given by its start and end, leaves of a shape that it is inside.
#[derive(Clone, Copy)]
pub struct Shell<P>(pub P, pub P, pub P);

// SAFETY: an index is in the slab of the first axis along which it is outside the region.
unsafe impl<P: Point> Space for Shell<P> {
    type Point = P;

    #[inline(always)]
    fn items(self) -> usize {
        self.2.volume() - Region(self.0, self.1).items()
    }

    #[inline(always)]
    fn locate(self, mut item: usize) -> Option<(P, usize)> {
        use core::cmp::Ordering::{Equal, Greater, Less};
        let (start, inner, shape) = (self.0, Region(self.0, self.1).size(), self.2);
        for outside in 0..P::RANK {
            let slab = P::from_axes(|axis| match axis.cmp(&outside) {
                Less => inner.axis(axis),
                Equal => shape.axis(axis) - inner.axis(axis),
                Greater => shape.axis(axis),
            });
            if item < slab.volume() {
                let at = slab.at(item);
                let coordinate = |axis: usize| match axis.cmp(&outside) {
                    Less => at.axis(axis) + start.axis(axis),
                    Equal if at.axis(axis) >= start.axis(axis) => at.axis(axis) + inner.axis(axis),
                    Equal | Greater => at.axis(axis),
                };
                return Some((P::from_axes(coordinate), 1));
            }
            item -= slab.volume();
        }
        None
    }
}

impl<P: Point> Subset for Shell<P> {
    type Point = P;

    #[inline(always)]
    fn contains(self, index: P) -> bool {
        !Region(self.0, self.1).contains(index)
    }
}

/// The indices of a region, given by its start and end, whose coordinates add up to this parity.
#[derive(Clone, Copy)]
pub struct Checker<P>(pub P, pub P, pub usize);

impl<P: Point> Checker<P> {
    #[inline(always)]
    fn slots(self) -> P {
        let size = Region(self.0, self.1).size();
        size.with_last(size.last().div_ceil(2))
    }

    #[inline(always)]
    fn miss(self, index: P) -> usize {
        (0..P::RANK).fold(self.2, |parity, axis| parity ^ index.axis(axis)) & 1
    }
}

// SAFETY: each slot is a pair of neighbours, of which one has the parity.
unsafe impl<P: Point> Space for Checker<P> {
    type Point = P;
    const STEP: usize = 2;

    #[inline(always)]
    fn items(self) -> usize {
        self.slots().volume()
    }

    #[inline(always)]
    fn locate(self, item: usize) -> Option<(P, usize)> {
        let slot = self.slots().at(item);
        let first = slot.with_last(2 * slot.last()).pairwise(self.0, usize::wrapping_add);
        let (last, end) = (first.last() + self.miss(first), self.1.last());
        (last < end).then(|| (first.with_last(last), (end - last).div_ceil(2)))
    }
}

impl<P: Point> Subset for Checker<P> {
    type Point = P;

    #[inline(always)]
    fn contains(self, index: P) -> bool {
        self.miss(index) == 0 && Region(self.0, self.1).contains(index)
    }
}

/// Every index that is not in a set.
#[derive(Clone, Copy)]
pub struct Outside<S>(pub S);

impl<S: Subset> Subset for Outside<S> {
    type Point = S::Point;

    #[inline(always)]
    fn contains(self, index: S::Point) -> bool {
        !self.0.contains(index)
    }
}
