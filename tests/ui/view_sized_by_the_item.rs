//! Chunks are disjoint only if all have one size: chunk 1 of size 3 overlaps chunk 2 of size 2.

use warpweft::prelude::*;

command_group! {
    pub fn mark(v: &mut [u32], lengths: &[usize]) {
        parallel_for(lengths.len(), |i| {
            //- v.chunk_mut(i, lengths[i]).fill(1);
            v.chunk_mut(i, 3)[..lengths[i]].fill(1); //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(6);
    queue.submit(mark(&mut v, &vec![1, 2].into()))?;
    assert_eq!(v.read()?, [1, 0, 0, 1, 1, 0]);
});
