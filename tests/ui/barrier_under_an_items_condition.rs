// A collective is a barrier. If only some items reached it, they would wait for the rest forever.

use warpweft::prelude::*;

command_group! {
    fn total(x: &[u32], out: &mut [u32]) {
        teams(out.len(), 64, |i, team| {
            let mut totals = team.private(|_| 0);
            team.each(&mut totals, |item, total| {
                if item < 32 {
                    *total = team.sum(0..x.len(), |k| x[k]);
                }
            });
            out[i] = team.broadcast(&totals, 0);
        });
    }
}

fn main() {}
