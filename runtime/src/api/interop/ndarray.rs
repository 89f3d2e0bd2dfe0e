//! Buffers from and as the arrays of `ndarray`, on the host.

use bytemuck::Pod;
use ndarray::{Array, ArrayView, ArrayViewMut, Dim, Dimension, IntoDimension};
use warpweft_device::Point;

use crate::api::buffer::Buffer;
use crate::error::Result;

const FITS: &str = "a buffer has as many elements as its shape";

impl<T: Pod + Send + Sync, Shape: Point + IntoDimension> Buffer<T, Shape> {
    /// Like [`read`](Self::read), as an array of the buffer's shape.
    pub fn read_array(&self) -> Result<ArrayView<'_, T, Shape::Dim>> {
        Ok(ArrayView::from_shape(self.shape(), self.read()?).expect(FITS))
    }

    /// Like [`write`](Self::write), as an array of the buffer's shape.
    pub fn write_array(&mut self) -> Result<ArrayViewMut<'_, T, Shape::Dim>> {
        Ok(ArrayViewMut::from_shape(self.shape(), self.write()?).expect(FITS))
    }
}

/// An array that is laid out row by row.
struct Rows<T, D>(Array<T, D>);

impl<T, D: Dimension> AsMut<[T]> for Rows<T, D> {
    fn as_mut(&mut self) -> &mut [T] {
        self.0.as_slice_mut().expect("the layout is standard")
    }
}

macro_rules! from_arrays {
    ($($rank:literal: $shape:ty;)*) => {$(
        /// Takes the array's memory as the host's copy. One that is not laid out row by row is copied.
        impl<T: Pod + Send + Sync> From<Array<T, Dim<[usize; $rank]>>> for Buffer<T, $shape> {
            fn from(array: Array<T, Dim<[usize; $rank]>>) -> Self {
                let shape = <$shape>::from_axes(|axis| array.shape()[axis]);
                let rows = if array.is_standard_layout() { array } else { array.as_standard_layout().into_owned() };
                Buffer::over(Rows(rows)).reshape(shape).expect(FITS)
            }
        }
    )*};
}

from_arrays! { 1: usize; 2: [usize; 2]; 3: [usize; 3]; }
