// Every item runs the team's own code, so all of them would add at once.

use warpweft::prelude::*;

command_group! {
    fn count() {
        teams(1, 64, |_, team| {
            let mut tile = team.shared::<u32>(64, |_| 0);
            tile[0] += 1;
        });
    }
}

fn main() {}
