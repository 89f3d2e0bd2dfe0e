// One item's long chunk overlaps another's short one.

use warpweft::prelude::*;

command_group! {
    fn clear(v: &mut [u32]) {
        parallel_for(v.len() / 8, |i| {
            v.chunk_mut(i, 4).fill(0);
            v.chunk_mut(i, 8).fill(1);
        });
    }
}

fn main() {}
