// The analysis cannot see this write to a neighbour, so the buffer's type has to stop it.

use warpweft::prelude::*;

macro_rules! poke {
    ($v:expr, $i:expr) => {
        $v[$i + 1] = 0
    };
}

command_group! {
    fn sneak(v: &mut [u32]) {
        parallel_for(v.len(), |i| poke!(v, i));
    }
}

fn main() {}
