// One item may read its neighbour before or after that neighbour has been overwritten.

use warpweft::prelude::*;

command_group! {
    fn smooth(v: &mut [f64]) {
        let n = v.len();
        parallel_for(n, |i| v[i] = 0.5 * (v[(i + n - 1) % n] + v[(i + 1) % n]));
    }
}

fn main() {}
