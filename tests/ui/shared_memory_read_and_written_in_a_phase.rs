// An item would read its neighbour's element while the neighbour is changing it.

use warpweft::prelude::*;

command_group! {
    fn smooth(x: &[f32]) {
        teams(1, 64, |_, team| {
            let mut tile = team.shared::<f32>(64, |k| x[k]);
            team.update(&mut tile, |k, element| *element += tile[(k + 1) % 64]);
        });
    }
}

fn main() {}
