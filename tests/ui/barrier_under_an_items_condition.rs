//! A collective is a barrier. If only some items reached it, they would wait for the rest forever.

use warpweft::prelude::*;

command_group! {
    pub fn total(x: &[u32], out: &mut [u32]) {
        teams(out.len(), 64, |i, team| {
            let mut own = team.private(|_| 0);
            //- team.each(&mut own, |item, own| if item < 32 { *own = team.sum(0..x.len(), |k| x[k]) });
            let total = team.sum(0..x.len(), |k| x[k]); //+
            team.each(&mut own, |item, own| if item < 32 { *own = total }); //+
            out[i] = team.broadcast(&own, 0);
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(2);
    queue.submit(total(&(1..=100).collect(), &mut out))?;
    assert_eq!(out.read()?, [5050; 2]);
});
