//! Maxwell's equations in two dimensions, by finite differences in time on a Yee grid.

use core::f32::consts::TAU;

use warpweft::prelude::*;

/// The cells that light crosses in a step. The scheme is stable up to 1/√2.
pub const COURANT: f32 = 0.5;

command_group! {
    /// Makes the steps from `first` to `end`. `hx` lies half a cell below `ez`, and `hy` half a
    /// cell to its right. The material is `decay` and `gain`, and a current that repeats after
    /// `period` steps flows along `source_row`.
    pub fn advance(
        ez: &mut Grid2<f32>, hx: &mut Grid2<f32>, hy: &mut Grid2<f32>,
        decay: &Grid2<f32>, gain: &Grid2<f32>,
        source_row: usize, period: u32, first: u32, end: u32,
    ) {
        let [height, width] = ez.shape();
        let inner = [1..height - 1, 1..width - 1];
        let edges = [0..height - 1, 0..width - 1];
        for step in first..end {
            let current = oscillation(step, period);
            parallel_for(edges, |[y, x]| {
                hx[[y, x]] -= COURANT * (ez[[y + 1, x]] - ez[[y, x]]);
                hy[[y, x]] += COURANT * (ez[[y, x + 1]] - ez[[y, x]]);
            });
            parallel_for(inner, |[y, x]| {
                let curl = (hy[[y, x]] - hy[[y, x - 1]]) - (hx[[y, x]] - hx[[y - 1, x]]);
                let source = if y == source_row { current } else { 0.0 };
                ez[[y, x]] = decay[[y, x]] * ez[[y, x]] + gain[[y, x]] * (curl + source);
            });
        }
    }
}

fn oscillation(step: u32, period: u32) -> f32 {
    (TAU * (step % period) as f32 / period as f32).sin()
}
