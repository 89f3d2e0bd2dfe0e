use warpweft::prelude::*;

/// A matrix in compressed sparse rows.
#[derive(Args)]
pub struct Csr<'a> {
    /// Where each row starts in `col` and `val`, and where the last one ends.
    pub row: &'a [u32],
    pub col: &'a [u32],
    pub val: &'a [f64],
    /// Where each row's diagonal entry is in `val`.
    pub diag: &'a [u32],
}

impl Csr<'_> {
    pub fn row_dot(&self, i: Index, x: &[f64]) -> f64 {
        // Slicing checks the row's range once, where indexing would check each entry.
        let entries = self.row[i] as usize..self.row[i + 1] as usize;
        let products = self.val[entries.clone()].iter().zip(&self.col[entries]);
        products.fold(0.0, |sum, (val, col)| sum + val * x[*col as usize])
    }

    /// The diagonal entry of row `i`.
    pub fn diagonal(&self, i: Index) -> f64 {
        self.val[self.diag[i] as usize]
    }
}

#[kernel]
pub fn relax(i: Index, next: &mut f64, a: Csr, f: &f64, v: &[f64]) {
    *next = v[i] + (f - a.row_dot(i, v)) / a.diagonal(i);
}

command_group! {
    /// Improves `v` as a solution of `a v = f`.
    pub fn jacobi(a: Csr, f: &[f64], v: &mut [f64], omega: f64, sweeps: u32) {
        let n = v.len();
        for _ in 0..sweeps {
            let mut next = temp::<f64>(n);
            parallel_for(n, |i| relax(i, &mut next[i], a, &f[i], v));
            parallel_for(n, |i| v[i] = (1.0 - omega) * v[i] + omega * next[i]);
        }
    }

    /// Solves `a x = b` until the residual's norm is at most `tol`. Returns the iterations, and
    /// the square of that norm.
    pub fn cg(a: Csr, b: &[f64], x: &mut [f64], tol: f64, limit: u32) -> (u32, f64) {
        let n = x.len();
        let (mut r, mut p, mut q) = (temp::<f64>(n), temp::<f64>(n), temp::<f64>(n));
        parallel_for(n, |i| { r[i] = b[i] - a.row_dot(i, x); p[i] = r[i]; });
        let mut rr = sum(n, |i| r[i] * r[i]);
        let mut k = 0;
        while rr > tol * tol && k < limit {
            parallel_for(n, |i| q[i] = a.row_dot(i, p));
            let alpha = rr / sum(n, |i| p[i] * q[i]);
            parallel_for(n, |i| x[i] += alpha * p[i]);
            parallel_for(n, |i| r[i] -= alpha * q[i]);
            let next = sum(n, |i| r[i] * r[i]);
            parallel_for(n, |i| p[i] = r[i] + next / rr * p[i]);
            rr = next;
            k += 1;
        }
        (k, rr)
    }

    /// Like [`cg()`], with the diagonal as the preconditioner.
    pub fn pcg(a: Csr, b: &[f64], x: &mut [f64], tol: f64, limit: u32) -> (u32, f64) {
        let n = x.len();
        let (mut r, mut p, mut q) = (temp::<f64>(n), temp::<f64>(n), temp::<f64>(n));
        let mut z = temp::<f64>(n);
        parallel_for(n, |i| { r[i] = b[i] - a.row_dot(i, x); p[i] = r[i] / a.diagonal(i); });
        let mut rz = sum(n, |i| r[i] * p[i]);
        let mut rr = sum(n, |i| r[i] * r[i]);
        let mut k = 0;
        while rr > tol * tol && k < limit {
            parallel_for(n, |i| q[i] = a.row_dot(i, p));
            let alpha = rz / sum(n, |i| p[i] * q[i]);
            parallel_for(n, |i| x[i] += alpha * p[i]);
            parallel_for(n, |i| r[i] -= alpha * q[i]);
            parallel_for(n, |i| z[i] = r[i] / a.diagonal(i));
            let next = sum(n, |i| r[i] * z[i]);
            rr = sum(n, |i| r[i] * r[i]);
            parallel_for(n, |i| p[i] = z[i] + next / rz * p[i]);
            rz = next;
            k += 1;
        }
        (k, rr)
    }
}
