//! NAS MG: V-cycles for Poisson's equation on a periodic cube, whose side is a power of two.

use warpweft::prelude::*;

/// The weights of a point, of its neighbours across a face, and of those across an edge.
pub type Smoother = [f64; 3];

/// The sums over a point, and over its neighbours across faces, edges and corners.
#[inline(always)]
fn shells(grid: &Grid3<f64>, [z, y, x]: Index3) -> [f64; 4] {
    let mask = grid.shape()[0] - 1;
    let (west, east) = ((x + mask) & mask, (x + 1) & mask);
    let line = |z, y| [grid[[z, y, x]], grid[[z, y, west]] + grid[[z, y, east]]];
    let (north, south) = ((y + mask) & mask, (y + 1) & mask);
    let plane = |z| {
        let (middle, north, south) = (line(z, y), line(z, north), line(z, south));
        [middle[0], middle[1] + north[0] + south[0], north[1] + south[1]]
    };
    let (middle, below, above) = (plane(z), plane((z + mask) & mask), plane((z + 1) & mask));
    [
        middle[0],
        middle[1] + below[0] + above[0],
        middle[2] + below[1] + above[1],
        below[2] + above[2],
    ]
}

#[inline(always)]
fn laplacian(u: &Grid3<f64>, p: Index3) -> f64 {
    let [centre, _, edges, corners] = shells(u, p);
    -8.0 / 3.0 * centre + 1.0 / 6.0 * edges + 1.0 / 12.0 * corners
}

#[inline(always)]
fn smooth(weights: Smoother, r: &Grid3<f64>, p: Index3) -> f64 {
    let [centre, faces, edges, _] = shells(r, p);
    weights[0] * centre + weights[1] * faces + weights[2] * edges
}

/// The coarse point `k` lies on the fine point `2k + 1`.
#[inline(always)]
fn restrict(fine: &Grid3<f64>, [z, y, x]: Index3) -> f64 {
    let [centre, faces, edges, corners] = shells(fine, [2 * z + 1, 2 * y + 1, 2 * x + 1]);
    centre / 2.0 + faces / 4.0 + edges / 8.0 + corners / 16.0
}

/// Along each axis, the mean of the coarse points on either side, which may be one and the same.
#[inline(always)]
fn interpolate(coarse: &Grid3<f64>, [z, y, x]: Index3) -> f64 {
    let mask = coarse.shape()[0] - 1;
    let before = |k: usize| (k.div_ceil(2) + mask) & mask;
    let line = |z, y| coarse[[z, y, before(x)]] + coarse[[z, y, x / 2]];
    let plane = |z| line(z, before(y)) + line(z, y / 2);
    (plane(before(z)) + plane(z / 2)) / 8.0
}

command_group! {
    /// Sets `z` to the correction for the residual `r`, which it uses up.
    pub fn v_cycle(r: &mut Grid3<f64>, z: &mut Grid3<f64>, smoother: Smoother) {
        let side = r.shape()[0];
        let (fine, coarse) = ([side, side, side], [side / 2, side / 2, side / 2]);
        if side == 2 {
            parallel_for(fine, |p| z[p] = smooth(smoother, r, p));
        } else {
            let (mut coarse_r, mut coarse_z) = (temp::<f64>(coarse), temp::<f64>(coarse));
            parallel_for(coarse, |p| coarse_r[p] = restrict(r, p));
            run(v_cycle(&mut coarse_r, &mut coarse_z, smoother));
            parallel_for(fine, |p| z[p] = interpolate(coarse_z, p));
            parallel_for(fine, |p| r[p] -= laplacian(z, p));
            parallel_for(fine, |p| z[p] += smooth(smoother, r, p));
        }
    }

    /// Solves for the charges `v` from zero, and returns the root mean square of the residual.
    pub fn mg(v: &Grid3<f64>, smoother: Smoother, iterations: u32) -> f64 {
        let side = v.shape()[0];
        let (fine, coarse) = ([side, side, side], [side / 2, side / 2, side / 2]);
        let (mut u, mut r) = (temp::<f64>(fine), temp::<f64>(fine));
        let (mut coarse_r, mut coarse_z) = (temp::<f64>(coarse), temp::<f64>(coarse));
        parallel_for(fine, |p| r[p] = v[p] - laplacian(u, p));
        for _ in 0..iterations {
            parallel_for(coarse, |p| coarse_r[p] = restrict(r, p));
            run(v_cycle(&mut coarse_r, &mut coarse_z, smoother));
            parallel_for(fine, |p| u[p] += interpolate(coarse_z, p));
            parallel_for(fine, |p| r[p] = v[p] - laplacian(u, p));
            parallel_for(fine, |p| u[p] += smooth(smoother, r, p));
            parallel_for(fine, |p| r[p] = v[p] - laplacian(u, p));
        }
        (sum(fine, |p| r[p] * r[p]) / v.len() as f64).sqrt()
    }
}
