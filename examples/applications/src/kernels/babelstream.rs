//! BabelStream's five kernels. Each is a group of its own, so that none fuses with another.

use warpweft::prelude::*;

/// What the arrays `a`, `b` and `c` hold at first.
pub const START: [f64; 3] = [0.1, 0.2, 0.0];
pub const SCALAR: f64 = 0.4;

command_group! {
    pub fn copy<T: Real>(a: &[T], c: &mut [T]) {
        parallel_for(c.len(), |i| c[i] = a[i]);
    }

    pub fn mul<T: Real>(c: &[T], b: &mut [T]) {
        parallel_for(b.len(), |i| b[i] = T::from_f64(SCALAR) * c[i]);
    }

    pub fn add<T: Real>(a: &[T], b: &[T], c: &mut [T]) {
        parallel_for(c.len(), |i| c[i] = a[i] + b[i]);
    }

    pub fn triad<T: Real>(b: &[T], c: &[T], a: &mut [T]) {
        parallel_for(a.len(), |i| a[i] = b[i] + T::from_f64(SCALAR) * c[i]);
    }

    pub fn dot<T: Real>(a: &[T], b: &[T]) -> T {
        sum(a.len(), |i| a[i] * b[i])
    }
}

instantiate!(copy<f32>, mul<f32>, add<f32>, triad<f32>, dot<f32>);
instantiate!(copy<f64>, mul<f64>, add<f64>, triad<f64>, dot<f64>);
