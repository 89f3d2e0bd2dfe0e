//! A launch has one size of shared memory, which a later team would overrun.

use warpweft::prelude::*;

command_group! {
    pub fn triangle(out: &mut [usize]) {
        teams(out.len(), 64, |i, team| {
            //- let numbers = team.shared::<usize>(i, |k| k + 1);
            let numbers = team.shared::<usize>(out.len(), |k| k + 1); //+
            out[i] = team.sum(0..i, |k| numbers[k]);
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(4);
    queue.submit(triangle(&mut out))?;
    assert_eq!(out.read()?, [0, 1, 3, 6]);
});
