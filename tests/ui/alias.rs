// Under a second name, a gather from the buffer being written would go unnoticed.

use warpweft::prelude::*;

command_group! {
    fn reverse(v: &mut [u32]) {
        let w = v;
        parallel_for(v.len(), |i| v[i] = w[0]);
    }
}

fn main() {}
