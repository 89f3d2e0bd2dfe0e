// The whole holds the part, so this gathers from what it writes.

use warpweft::prelude::*;

command_group! {
    fn shift(v: &mut [u32]) {
        let (low, _) = v.split_at(8);
        parallel_for(low.len(), |i| low[i] = v[i + 1]);
    }
}

fn main() {}
