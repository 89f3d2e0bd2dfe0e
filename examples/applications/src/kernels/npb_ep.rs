//! NAS EP: Gaussian pairs by the polar method, summed, and counted in square annuli.

use warpweft::prelude::*;

use super::npb_random::Random;

pub const ANNULI: usize = 10;
const SEED: u64 = 271_828_183;
const PAIRS_PER_ITEM: usize = 128;
const ITEMS_PER_TEAM: usize = 256;

/// Draws two numbers, and makes Gaussian deviates of them if they fall in the unit circle.
fn gaussian_pair(random: &mut Random) -> Option<[f64; 2]> {
    let (x, y) = (2.0 * random.draw() - 1.0, 2.0 * random.draw() - 1.0);
    let square = x * x + y * y;
    (square <= 1.0).then(|| {
        let scale = (-2.0 * square.ln() / square).sqrt();
        [x * scale, y * scale]
    })
}

/// Sums the deviates of one batch of pairs, and calls `count` with the annulus of each.
fn tally(batch: usize, count: impl Fn(usize)) -> [f64; 2] {
    let mut random = Random(SEED).skip((2 * PAIRS_PER_ITEM * batch) as u64);
    let (mut sx, mut sy) = (0.0, 0.0);
    for _ in 0..PAIRS_PER_ITEM {
        if let Some([x, y]) = gaussian_pair(&mut random) {
            count(x.abs().max(y.abs()) as usize);
            (sx, sy) = (sx + x, sy + y);
        }
    }
    [sx, sy]
}

command_group! {
    /// Draws `pairs` pairs, a power of two from 2¹⁵, and returns the sums of their deviates.
    pub fn ep(pairs: usize, counts: &mut [u32]) -> (f64, f64) {
        let n = pairs / (ITEMS_PER_TEAM * PAIRS_PER_ITEM);
        let (mut sx, mut sy) = (temp::<f64>(n), temp::<f64>(n));
        fill(counts, 0);
        teams(n, ITEMS_PER_TEAM, |i, team| {
            let mut own_counts = team.shared::<u32>(ANNULI, |_| 0);
            let mut sums = team.private(|_| [0.0; 2]);
            team.each((&mut sums, own_counts.atomic()), |item, (sums, own_counts)| {
                *sums = tally(i * ITEMS_PER_TEAM + item, |annulus| own_counts[annulus].add(1));
            });
            team.deal(0..ANNULI, atomic(counts), |k, totals| totals[k].add(own_counts[k]));
            sx[i] = team.sum(&sums, |sums| sums[0]);
            sy[i] = team.sum(&sums, |sums| sums[1]);
        });
        (sum(n, |i| sx[i]), sum(n, |i| sy[i]))
    }
}
