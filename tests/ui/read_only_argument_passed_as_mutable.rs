//! The host, and other submissions, may be reading the buffer meanwhile.

use warpweft::prelude::*;

command_group! {
    pub fn clear(v: &mut [u32]) {
        fill(v, 0);
    }
    //- pub fn reset(v: &[u32]) {
    pub fn reset(v: &mut [u32]) { //+
        run(clear(&mut v));
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1]);
    queue.submit(reset(&mut v))?;
    assert_eq!(v.read()?, [0]);
});
