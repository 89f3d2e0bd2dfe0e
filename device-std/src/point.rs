//! Indices and shapes of one, two or three axes.

use core::fmt::Debug;

use crate::Element;

mod private {
    pub trait Sealed {}
}

/// An index or a shape: `usize`, `[usize; 2]` or `[usize; 3]`. The last axis is the one along
/// which elements are neighbours in memory.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index or a shape",
    note = "use `usize`, `[usize; 2]` or `[usize; 3]`"
)]
pub trait Point: Element + Debug + PartialEq + private::Sealed {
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
    #[inline(always)]
    fn is_inside(self, shape: Self) -> bool {
        (0..Self::RANK).fold(true, |inside, axis| inside & (self.axis(axis) < shape.axis(axis)))
    }

    /// Whether this shape is nowhere larger than `shape`.
    #[inline(always)]
    fn fits(self, shape: Self) -> bool {
        (0..Self::RANK).all(|axis| self.axis(axis) <= shape.axis(axis))
    }

    /// How many elements of `shape` come before this index.
    #[inline(always)]
    fn offset(self, shape: Self) -> usize {
        let next = |offset: usize, axis| {
            offset.wrapping_mul(shape.axis(axis)).wrapping_add(self.axis(axis))
        };
        (1..Self::RANK).fold(self.axis(0), next)
    }

    /// The index at `offset` in this shape, which has more elements than that.
    #[inline(always)]
    fn at(self, mut offset: usize) -> Self {
        let mut coordinates = [0; 3];
        // Division is much cheaper in 32 bits, above all on a GPU.
        let is_small = self.volume() <= u32::MAX as usize;
        for axis in (1..Self::RANK).rev() {
            let size = self.axis(axis);
            let rest = match is_small {
                true => (offset as u32 / (size as u32).max(1)) as usize,
                false => offset / size.max(1),
            };
            (coordinates[axis], offset) = (offset - rest * size, rest);
        }
        coordinates[0] = offset;
        Self::from_axes(|axis| coordinates[axis])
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

impl private::Sealed for usize {}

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
        impl private::Sealed for [usize; $rank] {}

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
