//! Barriers and shuffles are compiled for one size, and would wait for items that are not there.

use warpweft::prelude::*;

command_group! {
    pub fn total(x: &[u32], out: &mut [u32]) {
        //- teams(1, x.len(), |i, team| out[i] = team.sum(0..x.len(), |k| x[k]));
        teams(1, 64, |i, team| out[i] = team.sum(0..x.len(), |k| x[k])); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(1);
    queue.submit(total(&(1..=100).collect(), &mut out))?;
    assert_eq!(out.read()?, [5050]);
});
