//! A matrix's inverse by Newton's method, with cuBLAS for the products.

use warpweft::prelude::*;

command_group! {
    /// Inverts the symmetric matrix `a`, starting from `start` times itself. Returns the iterations,
    /// and the largest element of the last `1 - a x`.
    pub fn invert(libraries: &mut Handle<super::Libraries>, a: &Grid2<f64>, x: &mut Grid2<f64>, start: f64, tol: f64) -> (u32, f64) {
        let [n, _] = a.shape();
        let (mut rest, mut change) = (temp::<f64>([n, n]), temp::<f64>([n, n]));
        // Shapes are checked before anything runs, which the foreign steps rely on.
        copy(a, rest);
        copy(a, x);
        // SAFETY: each matrix has n² elements.
        unsafe { foreign(|stream| libraries.scale(stream, n * n, start, writes(x))) }
        let (mut k, mut error) = (0, f64::INFINITY);
        while error > tol && k < 100 {
            // SAFETY: as above.
            unsafe { foreign(|stream| libraries.multiply(stream, n, reads(a), reads(x), writes(rest))) }
            parallel_for([n, n], |[i, j]| rest[[i, j]] = f64::from(i == j) - rest[[i, j]]);
            error = max([n, n], |p| rest[p].abs());
            // SAFETY: as above.
            unsafe { foreign(|stream| libraries.multiply(stream, n, reads(x), reads(rest), writes(change))) }
            parallel_for([n, n], |p| x[p] += change[p]);
            k += 1;
        }
        (k, error)
    }
}
