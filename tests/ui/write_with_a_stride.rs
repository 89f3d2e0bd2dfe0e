//! Steps with different strides would give one element to different items.

use warpweft::prelude::*;

command_group! {
    pub fn mark(v: &mut [u32]) {
        //- parallel_for(v.len() / 2, |i| v[2 * i] = 1);
        parallel_for(v.len() / 2, |i| v.chunk_mut(i, 2)[0] = 1); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(4);
    queue.submit(mark(&mut v))?;
    assert_eq!(v.read()?, [1, 0, 1, 0]);
});
