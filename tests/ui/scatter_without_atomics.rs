// Two items with the same value would both read the bin before either wrote it.

use warpweft::prelude::*;

command_group! {
    fn histogram(x: &[u8], bins: &mut [u32]) {
        parallel_for(x.len(), |i| bins[x[i] as usize] += 1);
    }
}

fn main() {}
