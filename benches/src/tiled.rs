//! Kernels whose items work in teams. Each group runs its kernel `repeats` times.

use bytemuck::{Pod, Zeroable};
use warpweft::prelude::*;

const SIDE: usize = 32;

/// A team's tile of the product, an item's, and how far along the inner axis a phase goes.
const TEAM_TILE: [usize; 2] = [128, 64];
const ROWS: usize = 8;
const COLUMNS: usize = 4;
const DEPTH: usize = 16;

pub const BINS: usize = 256;
const PACKETS_PER_TEAM: usize = 4096;
const BODIES_PER_TEAM: usize = 256;
pub const SOFTENING: f32 = 0.01;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Packet(pub [u32; 4]);

/// A position and a mass, or an acceleration and a zero.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Body(pub [f32; 4]);

#[inline(always)]
fn attract(own: &Body, Body(other): &Body, Body(pull): &mut Body) {
    let [x, y, z] = [0, 1, 2].map(|axis| other[axis] - own.0[axis]);
    let inverse = z.mul_add(z, y.mul_add(y, x.mul_add(x, SOFTENING))).approx_rsqrt();
    let strength = other[3] * inverse * (inverse * inverse);
    (pull[0], pull[1], pull[2]) =
        (x.mul_add(strength, pull[0]), y.mul_add(strength, pull[1]), z.mul_add(strength, pull[2]));
}

command_group! {
    pub fn transpose(from: &Grid2<f32>, to: &mut Grid2<f32>, repeats: u32) {
        let [height, width] = to.shape();
        for _ in 0..repeats {
            teams([height.div_ceil(SIDE), width.div_ceil(SIDE)], 256, |[row, column], team| {
                let tile = team.shared::<f32>(padded([SIDE, SIDE], 1), |[y, x]| {
                    from.get([column * SIDE + y, row * SIDE + x]).unwrap_or(0.0)
                });
                team.update(to.tile_mut([row, column], [SIDE, SIDE]), |[y, x], element| *element = tile[[x, y]]);
            });
        }
    }

    pub fn matmul(a: &Grid2<f32>, b: &Grid2<f32>, product: &mut Grid2<f32>, repeats: u32) {
        let [height, width] = product.shape();
        let tiles = [height.div_ceil(TEAM_TILE[0]), width.div_ceil(TEAM_TILE[1])];
        for _ in 0..repeats {
            teams(tiles, 256, |[row, column], team| {
                let mut left = team.shared::<f32>(padded([TEAM_TILE[0], DEPTH], 4), |_| 0.0);
                let mut right = team.shared::<f32>([DEPTH, TEAM_TILE[1]], |_| 0.0);
                let mut sums = team.private(|_| [[0.0f32; COLUMNS]; ROWS]);
                for step in 0..a.shape()[1].div_ceil(DEPTH) {
                    team.each((&mut left, &mut right), |_, (left, right)| {
                        for ([y, k], element) in left {
                            *element = a.get([row * TEAM_TILE[0] + y, step * DEPTH + k]).unwrap_or(0.0);
                        }
                        for ([k, x], element) in right {
                            *element = b.get([step * DEPTH + k, column * TEAM_TILE[1] + x]).unwrap_or(0.0);
                        }
                    });
                    team.each(&mut sums, |item, sums| {
                        let across = TEAM_TILE[1] / COLUMNS;
                        let (top, first) = (item / across * ROWS, item % across * COLUMNS);
                        for k in 0..DEPTH {
                            for (y, sums) in sums.iter_mut().enumerate() {
                                for (x, sum) in sums.iter_mut().enumerate() {
                                    *sum = left[[top + y, k]].mul_add(right[[k, first + x]], *sum);
                                }
                            }
                        }
                    });
                }
                let own = product.tile_mut([row, column], TEAM_TILE);
                team.each((&mut sums, own.tiles([ROWS, COLUMNS])), |_, (sums, mut tile)| {
                    for (y, sums) in sums.iter().enumerate() {
                        for (x, sum) in sums.iter().enumerate() {
                            if let Some(element) = tile.get_mut([y, x]) {
                                *element = *sum;
                            }
                        }
                    }
                });
            });
        }
    }

    pub fn spmv(row: &[u32], col: &[u32], val: &[f64], x: &[f64], y: &mut [f64], repeats: u32) {
        for _ in 0..repeats {
            teams(y.len(), 32, |i, warp| {
                let entries = row[i] as usize..row[i + 1] as usize;
                let (columns, values) = (&col[entries.clone()], &val[entries]);
                y[i] = warp.sum(0..columns.len(), |k| values[k] * x[columns[k] as usize]);
            });
        }
    }

    /// Counts the bytes of `packets` by their values.
    pub fn histogram(packets: &[Packet], bins: &mut [u32], repeats: u32) {
        let n = packets.len();
        for _ in 0..repeats {
            fill(bins, 0);
            teams(n.div_ceil(PACKETS_PER_TEAM), BINS, |chunk, team| {
                let mut own = team.shared::<u32>(BINS, |_| 0);
                let first = chunk * PACKETS_PER_TEAM;
                team.deal(first..n.min(first + PACKETS_PER_TEAM), own.atomic(), |k, own| {
                    let Packet(words) = packets[k];
                    for byte in 0..16 {
                        own[(words[byte / 4] >> (byte % 4 * 8) & 255) as usize].add(1);
                    }
                });
                team.each(atomic(bins), |bin, bins_of_all| bins_of_all[bin].add(own[bin]));
            });
        }
    }

    pub fn nbody(bodies: &[Body], pulls: &mut [Body], repeats: u32) {
        let blocks = bodies.len().div_ceil(BODIES_PER_TEAM);
        for _ in 0..repeats {
            teams(blocks, BODIES_PER_TEAM, |block, team| {
                let body = |of: usize, k: usize| bodies.get(of * BODIES_PER_TEAM + k).copied().unwrap_or_default();
                let mut state = team.private(|item| (body(block, item), Body::default()));
                let mut others = team.shared::<Body>(BODIES_PER_TEAM, |_| Body::default());
                for other in 0..blocks {
                    team.update(&mut others, |k, slot| *slot = body(other, k));
                    team.each(&mut state, |_, (own, pull)| {
                        for k in 0..BODIES_PER_TEAM {
                            attract(own, &others[k], pull);
                        }
                    });
                }
                team.each((&mut state, pulls.chunk_mut(block, BODIES_PER_TEAM)), |_, ((_, pull), own)| {
                    own.for_each(|(_, element)| *element = *pull);
                });
            });
        }
    }
}
