// Each field is a buffer, and this one is read while other items write it.

use warpweft::prelude::*;

#[derive(Args)]
struct Particles<'a> {
    x: &'a [f32],
}

command_group! {
    fn follow(ps: &mut Particles) {
        parallel_for(ps.x.len(), |i| ps.x[i] = ps.x[0]);
    }
}

fn main() {}
