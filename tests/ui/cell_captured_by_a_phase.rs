//! On a GPU each item has a `Cell` of its own, so they would disagree on what follows.

use warpweft::prelude::*;

command_group! {
    pub fn has_zero(x: &[u32], out: &mut [u32]) {
        teams(1, 32, |i, team| {
            //- let found = core::cell::Cell::new(false);
            //- team.deal(0..x.len(), (), |k, ()| found.set(found.get() || x[k] == 0));
            //- out[i] = found.get().into();
            out[i] = team.any(0..x.len(), |k| x[k] == 0).into(); //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(1);
    queue.submit(has_zero(&vec![4, 0, 2].into(), &mut out))?;
    assert_eq!(out.read()?, [1]);
});
