//! How a step sees a buffer with a shape, a tile of one, or a part that is not a slice.

use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

use crate::{Context, Point, Subset};

/// Elements in a shape, indexed as `grid[[y, x]]`. Like a slice, it is used behind `&` or `&mut`,
/// and an index outside its shape panics.
pub struct Grid<'a, T, P> {
    first: *mut T,
    shape: P,
    /// The shape of the memory that this is a corner of.
    layout: P,
    elements: PhantomData<&'a [T]>,
}

/// A [`Grid`] of rows and columns.
pub type Grid2<'a, T> = Grid<'a, T, [usize; 2]>;
/// A [`Grid`] of planes, rows and columns.
pub type Grid3<'a, T> = Grid<'a, T, [usize; 3]>;

// SAFETY: `&Grid` only reads.
unsafe impl<T: Sync, P: Sync> Sync for Grid<'_, T, P> {}

impl<'a, T, P: Point> Grid<'a, T, P> {
    /// Views a slice in a shape, as a kernel's unit test might. Panics if their sizes differ.
    #[track_caller]
    pub fn over(elements: &'a mut [T], shape: P) -> Self {
        assert!(
            elements.len() == crate::limited(shape).volume(),
            "the shape does not fit the elements"
        );
        // SAFETY: the slice is that large, and borrowed.
        unsafe { Self::from_raw(elements.as_mut_ptr(), shape, shape) }
    }

    /// # Safety
    /// `first` is not null, `shape` fits `layout`, and nothing that conflicts with the grid's uses
    /// touches those of its elements that it uses.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn from_raw(first: *mut T, shape: P, layout: P) -> Self {
        // SAFETY: the caller vouches for the pointer.
        unsafe { core::hint::assert_unchecked(!first.is_null()) };
        Self { first, shape: shape.narrowed(), layout: layout.narrowed(), elements: PhantomData }
    }

    /// A whole buffer, for no longer than the closure's parameter that points at it.
    ///
    /// # Safety
    /// As for [`from_raw`](Self::from_raw).
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn lent<U>(first: &'a *mut U, shape: P) -> Self {
        // SAFETY: the caller vouches for the pointer.
        unsafe { Self::from_raw(first.cast(), shape, shape) }
    }

    /// The size along each axis.
    #[inline(always)]
    pub fn shape(&self) -> P {
        self.shape
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.shape.count()
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A copy of an element, or `None` outside the shape.
    #[inline(always)]
    pub fn get(&self, index: P) -> Option<T>
    where
        T: Copy,
    {
        // SAFETY: the index is inside.
        index.is_inside(self.shape).then(|| unsafe { *self.address(index) })
    }

    /// An element to change, or `None` outside the shape.
    #[inline(always)]
    pub fn get_mut(&mut self, index: P) -> Option<&mut T> {
        // SAFETY: the index is inside.
        index.is_inside(self.shape).then(|| unsafe { &mut *self.address(index) })
    }

    /// # Safety
    /// The index is inside the shape.
    #[inline(always)]
    pub(crate) unsafe fn address(&self, index: P) -> *mut T {
        // SAFETY: the caller vouches for the index.
        unsafe { self.first.add(index.offset(self.layout)) }
    }

    #[inline(always)]
    #[track_caller]
    fn checked(&self, index: P) -> *mut T {
        if !index.is_inside(self.shape) {
            let [[a, b, c], [d, e, f]] = [index, self.shape].map(coordinates);
            match P::RANK {
                1 => [(); usize::MAX][..d][a],
                2 => outside_grid_2(a, b, d, e),
                _ => outside_grid_3(a, b, c, d, e, f),
            }
        }
        // SAFETY: the index is inside.
        unsafe { self.address(index) }
    }

    /// The same memory under another lifetime.
    ///
    /// # Safety
    /// As for [`from_raw`](Self::from_raw).
    #[inline(always)]
    pub(crate) unsafe fn alias<'b, U>(&self) -> Grid<'b, U, P> {
        // SAFETY: the caller vouches for the uses.
        unsafe { Grid::from_raw(self.first.cast(), self.shape, self.layout) }
    }

    /// The same grid of `Atomic`s, which the build step then tells from others by `label`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn labelled<const IN_TEAM: bool>(self, label: u32) -> Self {
        let first = Context::label_atomics::<T, IN_TEAM>(self.first, label);
        // SAFETY: it is the same pointer.
        unsafe { Self::from_raw(first, self.shape, self.layout) }
    }

    /// The tile at `index` when the grid is cut into tiles of `size`. It is smaller at an edge,
    /// and empty past one.
    ///
    /// # Safety
    /// As for [`from_raw`](Self::from_raw).
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn tile(&self, index: P, size: P) -> Grid<'a, T, P> {
        let start =
            index.pairwise(size, usize::saturating_mul).pairwise(self.shape, usize::min).narrowed();
        let shape =
            self.shape.pairwise(start, usize::wrapping_sub).narrowed().pairwise(size, usize::min);
        // SAFETY: the tile is inside the grid, or empty.
        unsafe {
            Grid::from_raw(self.first.wrapping_add(start.offset(self.layout)), shape, self.layout)
        }
    }
}

impl<'a, T> Grid<'a, T, usize> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn into_shared_slice(self) -> &'a [T] {
        // SAFETY: these are the grid's elements.
        unsafe { core::slice::from_raw_parts(self.first, self.shape) }
    }

    /// # Safety
    /// The grid may be written.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn into_slice(self) -> &'a mut [T] {
        // SAFETY: these are the grid's elements.
        unsafe { core::slice::from_raw_parts_mut(self.first, self.shape) }
    }
}

impl<'a, T> Grid2<'a, T> {
    /// A row. Panics if there is no such row.
    #[inline(always)]
    #[track_caller]
    pub fn row(&self, y: usize) -> &[T] {
        // SAFETY: the row is inside the grid.
        unsafe { core::slice::from_raw_parts(self.line(y).first, self.shape[1]) }
    }

    /// A row to change. Panics if there is no such row.
    #[inline(always)]
    #[track_caller]
    pub fn row_mut(&mut self, y: usize) -> &mut [T] {
        // SAFETY: the grid is borrowed for writing.
        unsafe { self.line(y).into_slice() }
    }

    /// # Safety
    /// As for [`from_raw`](Self::from_raw).
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub unsafe fn line(&self, y: usize) -> Grid<'a, T, usize> {
        let [height, width] = self.shape;
        let () = [(); usize::MAX][..height][y];
        // SAFETY: the row is inside the grid.
        unsafe { Grid::from_raw(self.first.wrapping_add([y, 0].offset(self.layout)), width, width) }
    }
}

impl<T, P: Point> Index<P> for Grid<'_, T, P> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: P) -> &T {
        // SAFETY: the address is that of an element.
        unsafe { &*self.checked(index) }
    }
}

impl<T, P: Point> IndexMut<P> for Grid<'_, T, P> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: P) -> &mut T {
        // SAFETY: the address is that of an element.
        unsafe { &mut *self.checked(index) }
    }
}

/// Some of a buffer's elements, such as its halo or one colour, under the buffer's own indices.
/// Any other index panics.
pub struct Part<'a, T, S: Subset>(Grid<'a, T, S::Point>, S);

impl<'a, T, S: Subset> Part<'a, T, S> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn new(whole: Grid<'a, T, S::Point>, subset: S) -> Self {
        Self(whole, subset)
    }

    /// A copy of an element, or `None` outside the part.
    #[inline(always)]
    pub fn get(&self, index: S::Point) -> Option<T>
    where
        T: Copy,
    {
        (index.is_inside(self.0.shape) && self.1.contains(index)).then(|| self.0[index])
    }

    #[inline(always)]
    #[track_caller]
    fn checked(&self, index: S::Point) -> *mut T {
        let address = self.0.checked(index);
        if !self.1.contains(index) {
            let [a, b, c] = coordinates(index);
            outside_grid_part(a, b, c, S::Point::RANK);
        }
        address
    }
}

impl<T, S: Subset> Index<S::Point> for Part<'_, T, S> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: S::Point) -> &T {
        // SAFETY: the address is that of an element of the part.
        unsafe { &*self.checked(index) }
    }
}

impl<T, S: Subset> IndexMut<S::Point> for Part<'_, T, S> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: S::Point) -> &mut T {
        // SAFETY: the address is that of an element of the part.
        unsafe { &mut *self.checked(index) }
    }
}

#[inline(always)]
fn coordinates<P: Point>(point: P) -> [usize; 3] {
    Point::from_axes(|axis| if axis < P::RANK { point.axis(axis) } else { 0 })
}

// These take only numbers, so that the build step can defer them. It knows them by their names.
#[cold]
#[inline(never)]
#[track_caller]
fn outside_grid_2(y: usize, x: usize, height: usize, width: usize) -> ! {
    panic!("index out of bounds: the shape is [{height}, {width}] but the index is [{y}, {x}]")
}

#[cold]
#[inline(never)]
#[track_caller]
fn outside_grid_3(z: usize, y: usize, x: usize, depth: usize, height: usize, width: usize) -> ! {
    panic!(
        "index out of bounds: the shape is [{depth}, {height}, {width}] but the index is [{z}, {y}, {x}]"
    )
}

#[cold]
#[inline(never)]
#[track_caller]
fn outside_grid_part(a: usize, b: usize, c: usize, rank: usize) -> ! {
    match rank {
        1 => panic!("the index {a} is in another part of the buffer"),
        2 => panic!("the index [{a}, {b}] is in another part of the buffer"),
        _ => panic!("the index [{a}, {b}, {c}] is in another part of the buffer"),
    }
}
