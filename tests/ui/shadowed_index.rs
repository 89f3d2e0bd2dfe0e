// After the `let`, `v[i]` looks like the item's own element but is shared by two items.

use warpweft::prelude::*;

command_group! {
    fn halves(v: &mut [u32]) {
        parallel_for(v.len(), |i| {
            let i = i / 2;
            v[i] += 1;
        });
    }
}

fn main() {}
