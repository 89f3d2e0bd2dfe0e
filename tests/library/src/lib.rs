//! Generic groups for another crate to instantiate. It needs no build step of its own.

#![no_std]

use warpweft::prelude::*;

#[kernel]
pub fn axpy<T: Real>(y: &mut T, a: T, x: &T) {
    *y += a * *x;
}

command_group! {
    /// The sums of each `WIDTH` neighbours.
    pub fn chunk_sums<T: warpweft::Number, const WIDTH: usize>(x: &[T], sums: &mut [T]) {
        teams(sums.len(), WIDTH, |i, team| {
            sums[i] = team.sum(i * WIDTH..x.len().min((i + 1) * WIDTH), |k| x[k]);
        });
    }
}
