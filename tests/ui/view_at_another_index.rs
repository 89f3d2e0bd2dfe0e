// Two work-items would get the same chunk.

use warpweft::prelude::*;

command_group! {
    fn clear(v: &mut [u32]) {
        parallel_for(v.len() / 4, |i| v.chunk_mut(i / 2, 4).fill(0));
    }
}

fn main() {}
