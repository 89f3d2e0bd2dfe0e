// The group takes its two arguments to be different memory, so it would gather from what it writes.

use warpweft::prelude::*;

command_group! {
    fn reverse(from: &[u32], to: &mut [u32]) {
        parallel_for(to.len(), |i| to[i] = from[from.len() - 1 - i]);
    }
}

fn main() {
    let mut v = warpweft::Buffer::zeroed(8);
    let _ = reverse(&v, &mut v);
}
