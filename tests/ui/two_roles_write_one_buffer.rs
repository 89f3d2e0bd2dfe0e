// Roles run at the same time, so their plain writes to one buffer race.

use warpweft::prelude::*;

command_group! {
    fn both(out: &mut [u32]) {
        concurrent(role(|| out[0] = 1), role(|| out[0] = 2));
    }
}

fn main() {}
