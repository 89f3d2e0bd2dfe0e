//! One item's long chunk overlaps another's short one.

use warpweft::prelude::*;

command_group! {
    pub fn stripe(v: &mut [u32]) {
        parallel_for(v.len() / 4, |i| {
            v.chunk_mut(i, 4).fill(1);
            //- v.chunk_mut(i, 2).fill(2);
            v.chunk_mut(i, 4)[..2].fill(2); //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(8);
    queue.submit(stripe(&mut v))?;
    assert_eq!(v.read()?, [2, 2, 1, 1, 2, 2, 1, 1]);
});
