//! The element belongs to the team, so all its items would add to it at once.

use warpweft::prelude::*;

command_group! {
    pub fn totals(x: &[u32], out: &mut [u32]) {
        teams(out.len(), 32, |i, team| {
            //- team.each((), |item, ()| out[i] += x[32 * i + item]);
            out[i] += team.sum(0..32, |item| x[32 * i + item]); //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(2);
    queue.submit(totals(&(0..64).collect(), &mut out))?;
    assert_eq!(out.read()?, [496, 1520]);
});
