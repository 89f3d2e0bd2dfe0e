//! The same kernels as a rayon user would write them.

use rayon::prelude::*;
use warpweft::Real;

use crate::elementwise::{Cell, KEYS, is_kept, prices, streamed, transcendental};
use crate::tiled::{BINS, Body, Packet, SOFTENING};

/// Keeps rayon from splitting a loop into pieces too small to pay for themselves.
const GRAIN: usize = 4096;
const BAND: usize = 32;

pub fn transpose(from: &[f32], to: &mut [f32], [height, width]: [usize; 2]) {
    to.par_chunks_mut(BAND * width).enumerate().for_each(|(band, rows)| {
        for x in 0..width {
            let column = &from[x * height + band * BAND..];
            rows.chunks_mut(width).zip(column).for_each(|(row, value)| row[x] = *value);
        }
    });
}

pub fn matmul(a: &[f32], b: &[f32], product: &mut [f32], [depth, width]: [usize; 2]) {
    product.par_chunks_mut(width).zip(a.par_chunks(depth)).for_each(|(sums, a)| {
        sums.fill(0.0);
        for (a, b) in a.iter().zip(b.chunks(width)) {
            sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += a * b);
        }
    });
}

pub fn spmv(row: &[u32], col: &[u32], val: &[f64], x: &[f64], y: &mut [f64]) {
    y.par_iter_mut().zip(row.par_windows(2)).with_min_len(64).for_each(|(y, ends)| {
        let entries = ends[0] as usize..ends[1] as usize;
        *y = val[entries.clone()]
            .iter()
            .zip(&col[entries])
            .map(|(val, col)| val * x[*col as usize])
            .sum();
    });
}

/// Each chunk is counted apart, and the counts are added.
fn count<T: Sync, const N: usize>(
    values: &[T],
    chunk: usize,
    bin: impl Fn(&T) -> usize + Sync,
) -> [u32; N] {
    let count = |values: &[T]| {
        let mut own = [0; N];
        values.iter().for_each(|value| own[bin(value)] += 1);
        own
    };
    let merge =
        |first: [u32; N], second: [u32; N]| std::array::from_fn(|bin| first[bin] + second[bin]);
    values.par_chunks(chunk).map(count).reduce(|| [0; N], merge)
}

pub fn histogram(packets: &[Packet], bins: &mut [u32]) {
    let bytes: &[u8] = bytemuck::cast_slice(packets);
    bins.copy_from_slice(&count::<_, BINS>(bytes, GRAIN * size_of::<Packet>(), |byte| {
        usize::from(*byte)
    }));
}

pub fn count_keys(keys: &[u32], counts: &mut [u32]) {
    counts.copy_from_slice(&count::<_, KEYS>(keys, GRAIN, |key| *key as usize % KEYS));
}

pub fn lattice(from: &[Cell], to: &mut [Cell], shape @ [_, width]: [usize; 2]) {
    to.par_chunks_mut(width).enumerate().for_each(|(y, row)| {
        for (x, cell) in row.iter_mut().enumerate() {
            *cell = streamed([y, x], shape, |[y, x], k| from[y * width + x][k]);
        }
    });
}

/// Without `mul_add`, which is a call unless the program is compiled for FMA.
pub fn nbody(bodies: &[Body], pulls: &mut [Body]) {
    pulls.par_iter_mut().zip(bodies).for_each(|(pull, Body(own))| {
        let mut sum = [0.0; 4];
        for Body(other) in bodies {
            let [x, y, z] = [0, 1, 2].map(|axis| other[axis] - own[axis]);
            let inverse = 1.0 / (x * x + y * y + z * z + SOFTENING).sqrt();
            let strength = other[3] * inverse * (inverse * inverse);
            sum = [sum[0] + x * strength, sum[1] + y * strength, sum[2] + z * strength, 0.0];
        }
        *pull = Body(sum);
    });
}

/// `next` has the same border as `u`, and the two trade places.
pub fn stencil3d(u: &mut Vec<f32>, next: &mut Vec<f32>, [depth, height, width]: [usize; 3]) {
    let plane = height * width;
    next.par_chunks_mut(plane).enumerate().take(depth - 1).skip(1).for_each(|(z, next)| {
        for y in 1..height - 1 {
            for x in 1..width - 1 {
                let at = z * plane + y * width + x;
                let around = u[at - plane]
                    + u[at + plane]
                    + u[at - width]
                    + u[at + width]
                    + u[at - 1]
                    + u[at + 1];
                next[y * width + x] = 0.25 * u[at] + 0.125 * around;
            }
        }
    });
    std::mem::swap(u, next);
}

/// Safe Rust cannot lend a row's two colours apart, so a pass takes every other row at a time.
pub fn redblack(u: &mut [f32], f: &[f32], [height, width]: [usize; 2]) {
    for (colour, first) in [(0, 1), (0, 2), (1, 1), (1, 2)] {
        let (mut written, mut read) = (Vec::new(), Vec::new());
        for (y, row) in u.chunks_mut(width).enumerate().skip(first - 1) {
            if (y + first) % 2 == 0 { written.push((y, row)) } else { read.push(&*row) }
        }
        let rows = written.into_par_iter().zip(read.par_windows(2)).with_min_len(GRAIN / width + 1);
        rows.filter(|((y, _), _)| *y < height - 1).for_each(|((y, row), beside)| {
            for x in (2 - (y + colour) % 2..width - 1).step_by(2) {
                row[x] = 0.25
                    * (beside[0][x] + beside[1][x] + row[x - 1] + row[x + 1] + f[y * width + x]);
            }
        });
    }
}

pub fn add_up(x: &[f32]) -> f32 {
    x.par_chunks(GRAIN).map(|chunk| chunk.iter().sum::<f32>()).sum()
}

pub fn prefix_sums(x: &[u32], sums: &mut [u32]) {
    let run = |total: &mut u32, value: u32| std::mem::replace(total, total.wrapping_add(value));
    let totals: Vec<u32> =
        x.par_chunks(GRAIN).map(|chunk| chunk.iter().copied().fold(0, u32::wrapping_add)).collect();
    let starts: Vec<u32> =
        totals.into_iter().scan(0, |total, value| Some(run(total, value))).collect();
    sums.par_chunks_mut(GRAIN).zip(x.par_chunks(GRAIN)).zip(starts).for_each(
        |((sums, x), mut total)| {
            sums.iter_mut().zip(x).for_each(|(sum, x)| *sum = run(&mut total, *x));
        },
    );
}

pub fn select(x: &[u32], kept: &mut Vec<u32>) {
    kept.clear();
    kept.par_extend(x.par_iter().with_min_len(GRAIN).copied().filter(|value| is_kept(*value)));
}

pub fn math<T: Real>(x: &[T], y: &mut [T]) {
    y.par_iter_mut().zip(x).with_min_len(GRAIN).for_each(|(y, x)| *y = transcendental(*x));
}

pub fn blackscholes([spot, strike, years]: &[Vec<f32>; 3], call: &mut [f32], put: &mut [f32]) {
    (call, put, spot, strike, years).into_par_iter().with_min_len(GRAIN).for_each(
        |(call, put, spot, strike, years)| {
            (*call, *put) = prices(*spot, *strike, *years);
        },
    );
}
