//! Additions commute with each other, but not with a maximum, so the result would vary between
//! runs.

use warpweft::prelude::*;

command_group! {
    pub fn statistics(x: &[u32], out: &mut [u32]) {
        parallel_for(x.len(), |i| {
            atomic(out)[0].add(x[i]);
            //- atomic(out)[0].max(x[i]);
            atomic(out)[1].max(x[i]); //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(2);
    queue.submit(statistics(&vec![1, 5, 2].into(), &mut out))?;
    assert_eq!(out.read()?, [8, 5]);
});
