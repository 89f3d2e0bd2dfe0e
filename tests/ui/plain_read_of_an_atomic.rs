// The value would depend on which items had run.

use warpweft::prelude::*;

command_group! {
    fn rank(counter: &mut [u32], ranks: &mut [u32]) {
        parallel_for(ranks.len(), |i| {
            atomic(counter)[0].add(1);
            ranks[i] = counter[0];
        });
    }
}

fn main() {}
