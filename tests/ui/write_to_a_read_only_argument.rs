//! Other submissions may be reading a `&[T]` argument at the same time.

use warpweft::prelude::*;

command_group! {
    //- pub fn double(v: &[u32]) {
    pub fn double(v: &mut [u32]) { //+
        parallel_for(v.len(), |i| v[i] *= 2);
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2]);
    queue.submit(double(&mut v))?;
    assert_eq!(v.read()?, [2, 4]);
});
