//! The team's last warp would be shared with the next team, whose barriers differ.

use warpweft::prelude::*;

command_group! {
    pub fn sizes(out: &mut [usize]) {
        //- teams(out.len(), 48, |i, team| out[i] = team.size());
        teams(out.len(), 64, |i, team| out[i] = team.size()); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(1);
    queue.submit(sizes(&mut out))?;
    assert_eq!(out.read()?, [64]);
});
