//! Multigrid V-cycles over a list of sparse matrices, with weighted Jacobi as the smoother.

use warpweft::prelude::*;

use warpweft_solvers::{Csr, jacobi};

const OMEGA: f64 = 0.8;
const SWEEPS: u32 = 2;

/// One grid's operator, and the transfers to and from the next coarser grid.
#[derive(Args)]
pub struct Level<'a> {
    a: Csr<'a>,
    restriction: Csr<'a>,
    prolongation: Csr<'a>,
}

fn squared_residual(a: Csr, i: Index, b: f64, x: &[f64]) -> f64 {
    let residual = b - a.row_dot(i, x);
    residual * residual
}

command_group! {
    /// Improves `v` as a solution of `level.a v = f`. The coarsest level has one unknown.
    pub fn v_cycle(level: Level, coarser: List<Level>, f: &[f64], v: &mut [f64]) {
        let (n, m) = (v.len(), level.restriction.row.len() - 1);
        if coarser.is_empty() {
            run(jacobi(level.a, &f, &mut v, 1.0, 1));
        } else {
            let (mut r, mut coarse_f, mut coarse_v) = (temp::<f64>(n), temp::<f64>(m), temp::<f64>(m));
            run(jacobi(level.a, &f, &mut v, OMEGA, SWEEPS));
            parallel_for(n, |i| r[i] = f[i] - level.a.row_dot(i, v));
            parallel_for(m, |i| coarse_f[i] = level.restriction.row_dot(i, r));
            run(v_cycle(coarser[0], &coarser[1..], &coarse_f, &mut coarse_v));
            parallel_for(n, |i| v[i] += level.prolongation.row_dot(i, coarse_v));
            run(jacobi(level.a, &f, &mut v, OMEGA, SWEEPS));
        }
    }

    /// Solves `finest.a x = b` until the residual's norm is at most `tol`, and counts the cycles.
    pub fn solve(finest: Level, coarser: List<Level>, b: &[f64], x: &mut [f64], tol: f64, limit: u32) -> u32 {
        let n = x.len();
        let mut rr = sum(n, |i| squared_residual(finest.a, i, b[i], x));
        let mut k = 0;
        while rr > tol * tol && k < limit {
            run(v_cycle(finest, coarser, &b, &mut x));
            rr = sum(n, |i| squared_residual(finest.a, i, b[i], x));
            k += 1;
        }
        k
    }
}
