// A launch has one size of shared memory, which a later team would overrun.

use warpweft::prelude::*;

command_group! {
    fn grow() {
        teams(9, 64, |i, team| {
            team.shared::<u32>(64 * i, |_| 0);
        });
    }
}

fn main() {}
