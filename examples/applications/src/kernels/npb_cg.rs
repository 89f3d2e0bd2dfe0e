//! NAS CG: an eigenvalue of a sparse matrix by inverse iteration, with conjugate gradients inside.

use warpweft::prelude::*;

use warpweft_solvers::Csr;

const INNER_ITERATIONS: u32 = 25;
const WARP: usize = 32;

/// The rows have hundreds of entries, so a warp shares each.
#[inline(always)]
fn row_dot(warp: &mut Team<WARP>, a: Csr, i: Index, x: &[f64]) -> f64 {
    let entries = a.row[i] as usize..a.row[i + 1] as usize;
    let (col, val) = (&a.col[entries.clone()], &a.val[entries]);
    warp.sum(0..col.len(), |k| val[k] * x[col[k] as usize])
}

command_group! {
    /// Solves `a z = x` roughly, and returns the norm of the residual.
    pub fn conj_grad(a: Csr, x: &[f64], z: &mut [f64]) -> f64 {
        let n = x.len();
        let (mut r, mut p, mut q) = (temp::<f64>(n), temp::<f64>(n), temp::<f64>(n));
        parallel_for(n, |i| { z[i] = 0.0; r[i] = x[i]; p[i] = x[i]; });
        let mut rho = sum(n, |i| r[i] * r[i]);
        for _ in 0..INNER_ITERATIONS {
            teams(n, WARP, |i, warp| q[i] = row_dot(warp, a, i, p));
            let alpha = rho / sum(n, |i| p[i] * q[i]);
            parallel_for(n, |i| z[i] += alpha * p[i]);
            parallel_for(n, |i| r[i] -= alpha * q[i]);
            let next = sum(n, |i| r[i] * r[i]);
            parallel_for(n, |i| p[i] = r[i] + next / rho * p[i]);
            rho = next;
        }
        teams(n, WARP, |i, warp| q[i] = row_dot(warp, a, i, z));
        sum(n, |i| (x[i] - q[i]) * (x[i] - q[i])).sqrt()
    }

    /// Returns the estimate `zeta`, and the norm of the last solve's residual.
    pub fn cg(a: Csr, shift: f64, iterations: u32) -> (f64, f64) {
        let n = a.row.len() - 1;
        let (mut x, mut z) = (temp::<f64>(n), temp::<f64>(n));
        let (mut zeta, mut residual) = (0.0, 0.0);
        fill(x, 1.0);
        for _ in 0..iterations {
            let norm = run(conj_grad(a, &x, &mut z));
            residual = norm;
            zeta = shift + 1.0 / sum(n, |i| x[i] * z[i]);
            let scale = 1.0 / sum(n, |i| z[i] * z[i]).sqrt();
            parallel_for(n, |i| x[i] = scale * z[i]);
        }
        (zeta, residual)
    }
}
