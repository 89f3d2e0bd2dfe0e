// Other submissions may be reading a `&[T]` argument at the same time.

use warpweft::prelude::*;

command_group! {
    fn clear(v: &[f64]) {
        parallel_for(v.len(), |i| v[i] = 0.0);
    }
}

fn main() {}
