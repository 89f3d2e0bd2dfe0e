// The sum would differ from run to run, which must be asked for by name.

use warpweft::prelude::*;

command_group! {
    fn total(x: &[f32], total: &mut [f32]) {
        parallel_for(x.len(), |i| atomic(total)[0].add(x[i]));
    }
}

fn main() {}
