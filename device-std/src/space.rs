//! The sets of indices that a step can run over.

use crate::{Point, limited};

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

    /// Whether `locate_in` numbers the items by layers.
    const HAS_LAYERS: bool = false;

    /// The number of items.
    fn items(self) -> usize;

    /// The same, unless the space is past the limits of a shape. Nothing else is asked before this.
    #[inline(always)]
    fn checked_items(self) -> usize {
        self.items()
    }

    /// How many layers there are along the first axis, and how many items each has.
    #[inline(always)]
    fn layers(self) -> [usize; 2] {
        [1, self.items()]
    }

    /// The index of a layer's item.
    #[inline(always)]
    fn locate_in(self, _layer: usize, item: usize) -> Option<Self::Point> {
        Some(self.locate(item)?.0)
    }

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
    #[inline(always)]
    #[cfg(target_arch = "nvptx64")]
    pub(crate) fn find_in(self, layer: usize, item: usize) -> Option<Item<S::Point>> {
        let index = self.0.locate_in(layer, item)?;
        Some(Item { index, offset: index.offset(self.1) })
    }

    /// The item, and the length of its run.
    #[inline(always)]
    pub(crate) fn find(self, item: usize) -> Option<(Item<S::Point>, usize)> {
        let (index, run) = self.0.locate(item)?;
        Some((Item { index, offset: if S::IS_DENSE { item } else { index.offset(self.1) } }, run))
    }
}

/// A space whose items are the slots of a shape, in order.
trait Slotted: Copy {
    type Point: Point;

    fn slots(self) -> Self::Point;

    /// The index of a slot, and the length of its run.
    fn place(self, slot: Self::Point) -> Option<(Self::Point, usize)>;

    /// What must be within the limits besides the slots.
    fn end(self) -> Self::Point;
}

macro_rules! slotted {
    ($($space:ident: $is_dense:literal, $step:literal;)*) => {$(
        // SAFETY: `at` and `place` are one to one.
        unsafe impl<P: Point> Space for $space<P> {
            type Point = P;
            const IS_DENSE: bool = $is_dense;
            const STEP: usize = $step;
            const HAS_LAYERS: bool = P::RANK > 1;

            #[inline(always)]
            fn items(self) -> usize {
                self.slots().count()
            }

            #[inline(always)]
            #[track_caller]
            fn checked_items(self) -> usize {
                // Only the axes of the end are limited, and not its volume.
                limited(self.end().with_first(0));
                limited(self.end().with_last(0));
                limited(self.slots()).count()
            }

            #[inline(always)]
            fn layers(self) -> [usize; 2] {
                [self.slots().axis(0), self.slots().with_first(1).count()]
            }

            #[inline(always)]
            fn locate_in(self, layer: usize, item: usize) -> Option<P> {
                Some(self.place(self.slots().in_layer(item).with_first(layer))?.0)
            }

            #[inline(always)]
            fn locate(self, item: usize) -> Option<(P, usize)> {
                self.place(self.slots().at(item))
            }
        }
    )*};
}
slotted! { Whole: true, 1; Region: false, 1; Checker: false, 2; }

/// Every index of a shape.
#[derive(Clone, Copy)]
pub struct Whole<P>(pub P);

impl<P: Point> Slotted for Whole<P> {
    type Point = P;

    #[inline(always)]
    fn slots(self) -> P {
        self.0.narrowed()
    }

    #[inline(always)]
    fn place(self, slot: P) -> Option<(P, usize)> {
        Some((slot, self.0.last() - slot.last()))
    }

    #[inline(always)]
    fn end(self) -> P {
        self.0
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

    /// The first axis is not narrowed, which would hide that one layer's neighbour is the next.
    #[inline(always)]
    fn index(self, slot: P) -> P {
        let index = slot.pairwise(self.0.narrowed(), usize::wrapping_add);
        index.narrowed().with_first(index.axis(0))
    }

    #[inline(always)]
    fn size(self) -> P {
        self.1.narrowed().pairwise(self.0, usize::saturating_sub).narrowed()
    }
}

impl<P: Point> Slotted for Region<P> {
    type Point = P;

    #[inline(always)]
    fn slots(self) -> P {
        self.size()
    }

    #[inline(always)]
    fn place(self, slot: P) -> Option<(P, usize)> {
        Some((self.index(slot), self.size().last() - slot.last()))
    }

    #[inline(always)]
    fn end(self) -> P {
        self.1
    }
}

impl<P: Point> Subset for Region<P> {
    type Point = P;

    #[inline(always)]
    fn contains(self, index: P) -> bool {
        // Below the start, a coordinate wraps to one that no size reaches.
        let from_start = |index: usize, start: usize| match P::RANK {
            1 => index.wrapping_sub(start),
            _ => (index as u32).wrapping_sub(start as u32) as usize,
        };
        index.pairwise(self.0, from_start).is_inside(self.size())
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
        self.2.count() - Region(self.0, self.1).items()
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
            if item < slab.count() {
                let at = slab.at(item);
                let coordinate = |axis: usize| match axis.cmp(&outside) {
                    Less => at.axis(axis) + start.axis(axis),
                    Equal if at.axis(axis) >= start.axis(axis) => at.axis(axis) + inner.axis(axis),
                    Equal | Greater => at.axis(axis),
                };
                return Some((P::from_axes(coordinate), 1));
            }
            item -= slab.count();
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
    fn miss(self, index: P) -> usize {
        (0..P::RANK).fold(self.2 as u32, |parity, axis| parity ^ index.axis(axis) as u32) as usize
            & 1
    }
}

/// Each slot is a pair of neighbours, of which one has the parity.
impl<P: Point> Slotted for Checker<P> {
    type Point = P;

    #[inline(always)]
    fn slots(self) -> P {
        let size = Region(self.0, self.1).size();
        size.with_last(size.last().div_ceil(2))
    }

    #[inline(always)]
    fn place(self, slot: P) -> Option<(P, usize)> {
        let first = Region(self.0, self.1).index(slot.with_last(2 * slot.last()));
        let index =
            first.with_last(first.with_last(first.last() + self.miss(first)).narrowed().last());
        let end = self.1.narrowed().last();
        (index.last() < end).then(|| (index, (end - index.last()).div_ceil(2)))
    }

    #[inline(always)]
    fn end(self) -> P {
        self.1
    }
}

impl<P: Point> Subset for Checker<P> {
    type Point = P;

    #[inline(always)]
    fn contains(self, index: P) -> bool {
        (self.miss(index) == 0) & Region(self.0, self.1).contains(index)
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

/// Every index that is not of a colour, seen from one that is. The compiler then knows the colour
/// of a neighbour at a constant distance.
#[derive(Clone, Copy)]
pub struct Around<P>(pub Checker<P>, pub P);

impl<P: Point> Subset for Around<P> {
    type Point = P;

    #[inline(always)]
    fn contains(self, index: P) -> bool {
        let Self(Checker(start, end, _), own) = self;
        let colour = Checker(start, end, 0).miss(index.pairwise(own, usize::wrapping_sub));
        (colour == 1) | !Region(start, end).contains(index)
    }
}
