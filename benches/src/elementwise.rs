//! Kernels with an item for each element.
//!
//! A group that only repeats its kernel goes without a resident plan, which could notice that.

use warpweft::prelude::*;

const RATE: f32 = 0.02;
const VOLATILITY: f32 = 0.3;
pub const KEYS: usize = 64;

/// The populations of one cell of a D2Q9 lattice.
pub type Cell = [f32; 9];

/// The cell at `[y, x]` after its populations stream in over periodic edges, and relax to their mean.
#[inline(always)]
pub fn streamed(
    [y, x]: [usize; 2],
    [height, width]: [usize; 2],
    population: impl Fn([usize; 2], usize) -> f32,
) -> Cell {
    let around = |at: usize, len: usize| {
        [if at == 0 { len - 1 } else { at - 1 }, at, if at + 1 == len { 0 } else { at + 1 }]
    };
    let (rows, columns) = (around(y, height), around(x, width));
    let cell: Cell = core::array::from_fn(|k| population([rows[k / 3], columns[k % 3]], k));
    let mean = cell.iter().sum::<f32>() * (1.0 / 9.0);
    cell.map(|part| part + 0.5 * (mean - part))
}

#[inline(always)]
pub fn is_kept(value: u32) -> bool {
    value & 1 == 1
}

#[inline(always)]
pub fn transcendental<T: Real>(x: T) -> T {
    x.sin() + x.exp() + x.ln()
}

/// The normal distribution, by the polynomial of Abramowitz and Stegun, 26.2.17.
#[inline(always)]
fn normal(d: f32) -> f32 {
    let k = 1.0 / d.abs().mul_add(0.231_641_9, 1.0);
    let series = [-1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53]
        .into_iter()
        .fold(1.330_274_5, |sum: f32, term| sum.mul_add(k, term));
    let tail = 0.398_942_3 * (-0.5 * d * d).exp() * (k * series);
    if d > 0.0 { 1.0 - tail } else { tail }
}

/// The prices of a European call and put.
#[inline(always)]
pub fn prices(spot: f32, strike: f32, years: f32) -> (f32, f32) {
    let spread = VOLATILITY * years.sqrt();
    let d = years.mul_add(RATE + 0.5 * VOLATILITY * VOLATILITY, (spot / strike).ln()) / spread;
    let (near, far, discounted) = (normal(d), normal(d - spread), strike * (-RATE * years).exp());
    (spot.mul_add(near, -discounted * far), discounted.mul_add(1.0 - far, -spot * (1.0 - near)))
}

command_group! {
    pub fn stencil3d(u: &mut Grid3<f32>, sweeps: u32) {
        let [depth, height, width] = u.shape();
        let inner = [1..depth - 1, 1..height - 1, 1..width - 1];
        for _ in 0..sweeps {
            let mut next = temp::<f32>(u.shape());
            parallel_for(inner, |[z, y, x]| {
                let around = u[[z - 1, y, x]] + u[[z + 1, y, x]] + u[[z, y - 1, x]] + u[[z, y + 1, x]]
                    + u[[z, y, x - 1]] + u[[z, y, x + 1]];
                next[[z, y, x]] = 0.25 * u[[z, y, x]] + 0.125 * around;
            });
            parallel_for(inner, |p| u[p] = next[p]);
        }
    }

    /// Gauss-Seidel for Poisson's equation, in place.
    pub fn redblack(u: &mut Grid2<f32>, f: &Grid2<f32>, sweeps: u32) {
        let [height, width] = u.shape();
        for _ in 0..sweeps {
            for (mine, rest) in u.colours(checkerboard([1..height - 1, 1..width - 1])) {
                parallel_for(mine, |[y, x]| {
                    let around = rest[[y - 1, x]] + rest[[y + 1, x]] + rest[[y, x - 1]] + rest[[y, x + 1]];
                    mine[[y, x]] = 0.25 * (around + f[[y, x]]);
                });
            }
        }
    }

    #[without(residence)]
    pub fn lattice(from: &Grid2<Cell>, to: &mut Grid2<Cell>, repeats: u32) {
        let shape = from.shape();
        for _ in 0..repeats {
            parallel_for(shape, |p| to[p] = streamed(p, shape, |q, k| from[q][k]));
        }
    }

    /// A histogram with nothing but atomics on the result.
    #[without(residence)]
    pub fn count_keys(keys: &[u32], counts: &mut [u32], repeats: u32) {
        for _ in 0..repeats {
            fill(counts, 0);
            parallel_for(keys.len(), |i| atomic(counts)[keys[i] as usize % KEYS].add(1));
        }
    }

    #[without(residence)]
    pub fn add_up(x: &[f32], repeats: u32) -> f32 {
        let mut total = 0.0;
        for _ in 0..repeats {
            total = sum(x.len(), |i| x[i]);
        }
        total
    }

    pub fn prefix_sums(x: &[u32], sums: &mut [u32], repeats: u32) {
        for _ in 0..repeats {
            scan(x.len(), sums, |i| x[i]);
        }
    }

    pub fn select(x: &[u32], kept: &mut [u32], repeats: u32) {
        for _ in 0..repeats {
            compact(x.len(), kept, |i| is_kept(x[i]).then_some(x[i]));
        }
    }

    #[without(residence)]
    pub fn math<T: Real>(x: &[T], y: &mut [T], repeats: u32) {
        for _ in 0..repeats {
            parallel_for(x.len(), |i| y[i] = transcendental(x[i]));
        }
    }

    #[without(residence)]
    pub fn blackscholes(spot: &[f32], strike: &[f32], years: &[f32], call: &mut [f32], put: &mut [f32], repeats: u32) {
        for _ in 0..repeats {
            parallel_for(spot.len(), |i| {
                let (call_price, put_price) = prices(spot[i], strike[i], years[i]);
                call[i] = call_price;
                put[i] = put_price;
            });
        }
    }
}

instantiate!(math<f32>, math<f64>);
