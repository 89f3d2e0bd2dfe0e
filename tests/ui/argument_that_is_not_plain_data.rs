// A `Vec` holds a host pointer, which means nothing on a GPU.

use warpweft::prelude::*;

command_group! {
    fn scale(v: &mut [f64], weights: Vec<f64>) {
        parallel_for(v.len(), |i| v[i] *= 2.0);
    }
}

fn main() {}
