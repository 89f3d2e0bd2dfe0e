// An early item's place in the output may be one that has not been read yet.

use warpweft::prelude::*;

command_group! {
    fn odd(v: &mut [u32]) -> usize {
        compact(v.len(), v, |i| (v[i] % 2 == 1).then_some(v[i]))
    }
}

fn main() {}
