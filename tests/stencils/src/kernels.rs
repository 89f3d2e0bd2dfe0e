//! Each stencil is a function of its point and of a reader, so that a test can call it too.

use warpweft::prelude::*;

/// `k + by - 1`, on a ring of `n`.
#[inline(always)]
fn wrap(k: usize, by: usize, n: usize) -> usize {
    (k + n + by - 1) % n
}

#[inline(always)]
pub fn five_points([y, x]: [usize; 2], u: impl Fn([usize; 2]) -> f64) -> f64 {
    0.25 * (u([y - 1, x]) + u([y + 1, x]) + u([y, x - 1]) + u([y, x + 1]))
}

#[inline(always)]
pub fn periodic([y, x]: [usize; 2], [h, w]: [usize; 2], u: impl Fn([usize; 2]) -> f64) -> f64 {
    (0..9).map(|k| u([wrap(y, k / 3, h), wrap(x, k % 3, w)])).sum()
}

/// The weights are the grid's first.
#[inline(always)]
pub fn blur([y, x]: [usize; 2], u: impl Fn([usize; 2]) -> f64) -> f64 {
    let mut total = 0.0;
    for dy in 0..7 {
        for dx in 0..7 {
            total += u([dy, dx]) * u([y + dy - 3, x + dx - 3]);
        }
    }
    total
}

#[inline(always)]
pub fn star([z, y, x]: [usize; 3], u: impl Fn([usize; 3]) -> f64) -> f64 {
    let arm = |r: usize| {
        u([z - r, y, x])
            + u([z + r, y, x])
            + u([z, y - r, x])
            + u([z, y + r, x])
            + u([z, y, x - r])
            + u([z, y, x + r])
    };
    2.0 * u([z, y, x]) + (1..5).map(|r| arm(r) / r as f64).sum::<f64>()
}

#[inline(always)]
pub fn clamped_cube(point: [usize; 3], shape: [usize; 3], u: impl Fn([usize; 3]) -> f64) -> f64 {
    let clamped =
        |axis: usize, by: usize| (point[axis] + by).saturating_sub(2).min(shape[axis] - 1);
    let mut total = 0.0;
    for dz in 0..5 {
        for dy in 0..5 {
            for dx in 0..5 {
                total += u([clamped(0, dz), clamped(1, dy), clamped(2, dx)]);
            }
        }
    }
    total
}

/// The change of three fields, by fluxes that depend on all of them.
#[inline(always)]
pub fn fluxes([y, x]: [usize; 2], fields: impl Fn([usize; 2]) -> [f64; 3]) -> [f64; 3] {
    let flux = |point| {
        let [d, m, k] = fields(point);
        [m, m * m / d + d * d, m * k / d, k * k / d + d.sqrt()]
    };
    let (n, s, e, w) = (flux([y - 1, x]), flux([y + 1, x]), flux([y, x + 1]), flux([y, x - 1]));
    [e[0] - w[0] + n[2] - s[2], e[1] - w[1] + n[2] - s[2], e[2] - w[2] + n[3] - s[3]]
}

command_group! {
    pub fn apply_five_points(u: &Grid2<f64>, v: &mut Grid2<f64>) {
        let [h, w] = u.shape();
        parallel_for([1..h - 1, 1..w - 1], |p| v[p] = five_points(p, |q| u[q]));
    }

    pub fn apply_periodic(u: &Grid2<f64>, v: &mut Grid2<f64>) {
        parallel_for(u.shape(), |p| v[p] = periodic(p, u.shape(), |q| u[q]));
    }

    pub fn apply_blur(u: &Grid2<f64>, v: &mut Grid2<f64>) {
        let [h, w] = u.shape();
        parallel_for([3..h - 3, 3..w - 3], |p| v[p] = blur(p, |q| u[q]));
    }

    pub fn apply_star(u: &Grid3<f64>, v: &mut Grid3<f64>) {
        let [d, h, w] = u.shape();
        parallel_for([4..d - 4, 4..h - 4, 4..w - 4], |p| v[p] = star(p, |q| u[q]));
    }

    pub fn apply_clamped_cube(u: &Grid3<f64>, v: &mut Grid3<f64>) {
        parallel_for(u.shape(), |p| v[p] = clamped_cube(p, u.shape(), |q| u[q]));
    }

    pub fn apply_fluxes(a: &Grid2<f64>, b: &Grid2<f64>, c: &Grid2<f64>, p: &mut Grid2<f64>, q: &mut Grid2<f64>, r: &mut Grid2<f64>) {
        let [h, w] = a.shape();
        parallel_for([1..h - 1, 1..w - 1], |at| {
            let change = fluxes(at, |from| [a[from], b[from], c[from]]);
            p[at] += change[0];
            q[at] += change[1];
            r[at] += change[2];
        });
    }
}
