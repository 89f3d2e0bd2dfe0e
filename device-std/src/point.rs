//! Indices and shapes of one, two or three axes.

use core::fmt::Debug;

use crate::Element;
use crate::sealed::Sealed;

/// With several axes, a buffer or a range has at most so many elements, and so many along each axis.
/// Its indices then take half the instructions and registers on a GPU.
const MOST_ELEMENTS: usize = u32::MAX as usize;
const LONGEST_AXIS: usize = i32::MAX as usize;

/// An index or a shape: `usize`, `[usize; 2]` or `[usize; 3]`. The last axis is the one along
/// which elements are neighbours in memory.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index or a shape",
    note = "use `usize`, `[usize; 2]` or `[usize; 3]`"
)]
pub trait Point: Element + Debug + PartialEq + Sealed {
    /// The number of axes.
    const RANK: usize;

    /// The coordinate along an axis.
    fn axis(self, axis: usize) -> usize;

    /// The point with these coordinates.
    fn from_axes(coordinate: impl FnMut(usize) -> usize) -> Self;

    /// How many elements this shape has, or `usize::MAX` if that is more.
    #[inline(always)]
    fn volume(self) -> usize {
        (1..Self::RANK).fold(self.axis(0), |volume, axis| volume.saturating_mul(self.axis(axis)))
    }

    /// Whether this index is inside `shape`.
    #[doc(hidden)]
    #[inline(always)]
    fn is_inside(self, shape: Self) -> bool {
        let is_below = |index: usize, size: usize| match Self::RANK {
            1 => index < size,
            _ => (index >> 32 == 0) & ((index as u32) < size as u32),
        };
        (0..Self::RANK)
            .fold(true, |inside, axis| inside & is_below(self.axis(axis), shape.axis(axis)))
    }

    /// Whether this shape is nowhere larger than `shape`.
    #[inline(always)]
    fn fits(self, shape: Self) -> bool {
        (0..Self::RANK).all(|axis| self.axis(axis) <= shape.axis(axis))
    }

    /// Whether a buffer or a range may have this shape. The methods below rely on that.
    #[doc(hidden)]
    #[inline(always)]
    fn is_within_limits(self) -> bool {
        Self::RANK == 1 || (self.volume() <= MOST_ELEMENTS && self.narrowed() == self)
    }

    /// The same point, of which the compiler then knows that it is within the limits.
    #[doc(hidden)]
    #[inline(always)]
    fn narrowed(self) -> Self {
        Self::from_axes(|axis| {
            self.axis(axis) & if Self::RANK == 1 { usize::MAX } else { LONGEST_AXIS }
        })
    }

    /// The volume.
    #[doc(hidden)]
    #[inline(always)]
    fn count(self) -> usize {
        (1..Self::RANK).fold(self.axis(0), |count, axis| {
            (count as u32).wrapping_mul(self.axis(axis) as u32) as usize
        })
    }

    /// How many elements of `shape` come before this index.
    #[doc(hidden)]
    #[inline(always)]
    fn offset(self, shape: Self) -> usize {
        let next = |offset: usize, axis| {
            (offset as u32)
                .wrapping_mul(shape.axis(axis) as u32)
                .wrapping_add(self.axis(axis) as u32) as usize
        };
        (1..Self::RANK).fold(self.axis(0), next)
    }

    /// The index at `offset` in this shape. Past the end, it is outside along the first axis.
    #[doc(hidden)]
    #[inline(always)]
    fn at(self, mut offset: usize) -> Self {
        let mut coordinates = [0; 3];
        for axis in (1..Self::RANK).rev() {
            let (rest, coordinate) =
                crate::target::divide(offset as u32, (self.axis(axis) as u32).max(1));
            (offset, coordinates[axis]) = (rest as usize, coordinate as usize);
        }
        coordinates[0] = offset;
        Self::from_axes(|axis| coordinates[axis]).narrowed()
    }

    /// Like `at`, for an offset in the first layer, which spares a division.
    #[doc(hidden)]
    #[inline(always)]
    fn in_layer(self, offset: usize) -> Self {
        let [y, x] =
            if Self::RANK == 3 { [self.axis(1), self.axis(2)].at(offset) } else { [offset; 2] };
        Self::from_axes(|axis| [0, y, x][axis]).narrowed()
    }

    #[doc(hidden)]
    #[inline(always)]
    fn with_first(self, first: usize) -> Self {
        Self::from_axes(|axis| if axis == 0 { first } else { self.axis(axis) })
    }

    #[doc(hidden)]
    #[inline(always)]
    fn last(self) -> usize {
        self.axis(Self::RANK - 1)
    }

    #[doc(hidden)]
    #[inline(always)]
    fn with_last(self, last: usize) -> Self {
        Self::from_axes(|axis| if axis + 1 == Self::RANK { last } else { self.axis(axis) })
    }

    #[doc(hidden)]
    #[inline(always)]
    fn pairwise(self, other: Self, combine: impl Fn(usize, usize) -> usize) -> Self {
        Self::from_axes(|axis| combine(self.axis(axis), other.axis(axis)))
    }
}

/// Returns `shape`, unless that is past the limits.
#[inline(always)]
#[track_caller]
pub fn limited<P: Point>(shape: P) -> P {
    assert!(
        shape.is_within_limits(),
        "with several axes, a buffer or a range has fewer than 2³² elements, and fewer than 2³¹ along each axis"
    );
    shape
}

impl Sealed for usize {}

impl Point for usize {
    const RANK: usize = 1;

    #[inline(always)]
    fn axis(self, _: usize) -> usize {
        self
    }

    #[inline(always)]
    fn from_axes(mut coordinate: impl FnMut(usize) -> usize) -> Self {
        coordinate(0)
    }
}

macro_rules! arrays {
    ($($rank:literal: $($axis:literal)*;)*) => {$(
        impl Sealed for [usize; $rank] {}

        impl Point for [usize; $rank] {
            const RANK: usize = $rank;

            #[inline(always)]
            fn axis(self, axis: usize) -> usize {
                self[axis]
            }

            #[inline(always)]
            fn from_axes(mut coordinate: impl FnMut(usize) -> usize) -> Self {
                [$(coordinate($axis)),*]
            }
        }
    )*};
}
arrays! { 2: 0 1; 3: 0 1 2; }
