// Items would disagree on the variable, and then on which barriers to go to.

use warpweft::prelude::*;

command_group! {
    fn last(out: &mut [usize]) {
        teams(out.len(), 64, |i, team| {
            let mut seen = 0;
            team.each((), |item, ()| seen = item);
            out[i] = seen;
        });
    }
}

fn main() {}
