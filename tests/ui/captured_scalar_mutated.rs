// All items would add to one variable at once, and additions would be lost.

use warpweft::prelude::*;

command_group! {
    fn total(v: &[f64]) -> f64 {
        let mut total = 0.0;
        parallel_for(v.len(), |i| total += v[i]);
        total
    }
}

fn main() {}
