//! The levels of geometric multigrid for Poisson's equation on a square.

use std::iter::successors;

use anyhow::Result;
use warpweft::{Buffer, Command};

use crate::kernels::multigrid::{LevelBuffers, solve};
use warpweft_examples::matrix::Matrix;

/// From the finest grid, by halving its side, down to a single point.
pub struct Hierarchy {
    pub levels: Vec<LevelBuffers>,
}

impl Hierarchy {
    pub fn poisson(side: usize) -> Result<Self> {
        let sides = successors(Some(side), |side| (*side > 1).then_some(side / 2));
        Ok(Self { levels: sides.map(level).collect::<Result<_>>()? })
    }

    /// Cycles until the residual's norm is at most `tol`, or `limit` times, and gives the count.
    pub fn solve<'a>(
        &'a self,
        b: &'a Buffer<f64>,
        x: &'a mut Buffer<f64>,
        tol: f64,
        limit: u32,
    ) -> Command<'a, u32> {
        solve(self.levels[0].args(), &self.levels[1..], b, x, tol, limit)
    }
}

/// No operator is divided by its spacing squared, so restriction is prolongation transposed.
fn level(side: usize) -> Result<LevelBuffers> {
    let (a, coarse_side) = (Matrix::poisson(side)?, side / 2);
    let (mut to_fine, mut to_coarse) = (vec![Vec::new(); side], vec![Vec::new(); coarse_side]);
    for (fine, row) in to_fine.iter_mut().enumerate() {
        for (coarse, weight) in interpolation(fine, side, coarse_side) {
            row.push((coarse, weight));
            to_coarse[coarse].push((fine, weight));
        }
    }
    Ok(LevelBuffers {
        a: a.buffers(a.diagonal_positions()?),
        restriction: Matrix::along_both_axes(&to_coarse, side)?.buffers(Vec::new()),
        prolongation: Matrix::along_both_axes(&to_fine, coarse_side)?.buffers(Vec::new()),
    })
}

/// The coarse points around the point `fine` of a line, with their weights. Both grids divide the
/// line evenly, so they share points only if `side` is odd.
fn interpolation(
    fine: usize,
    side: usize,
    coarse_side: usize,
) -> impl Iterator<Item = (usize, f64)> {
    // Here the boundary is point zero.
    let (position, spacing) = ((fine + 1) * (coarse_side + 1), side + 1);
    let (before, past) = (position / spacing, position % spacing);
    [(before, spacing - past), (before + 1, past)]
        .into_iter()
        .filter(move |(point, share)| *share > 0 && (1..=coarse_side).contains(point))
        .map(move |(point, share)| (point - 1, share as f64 / spacing as f64))
}
