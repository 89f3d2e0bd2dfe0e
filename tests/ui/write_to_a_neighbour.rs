// Element `i + 1` belongs to the next item, which may be writing it at the same time.

use warpweft::prelude::*;

command_group! {
    fn shift(v: &mut [f64], x: &[f64]) {
        parallel_for(x.len(), |i| v[i + 1] = x[i]);
    }
}

fn main() {}
