// Items of one colour run together, so one would read what another is writing.

use warpweft::prelude::*;

command_group! {
    fn relax(u: &mut Grid2<f32>) {
        for (mine, _) in u.colours(checkerboard(u.shape())) {
            parallel_for(mine, |[y, x]| mine[[y, x]] = mine[[x, y]]);
        }
    }
}

fn main() {}
