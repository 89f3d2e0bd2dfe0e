// With its axes exchanged, the index is that of another item's element.

use warpweft::prelude::*;

command_group! {
    fn transpose(u: &mut Grid2<f32>) {
        parallel_for(u.shape(), |[y, x]| u[[x, y]] = 1.0);
    }
}

fn main() {}
