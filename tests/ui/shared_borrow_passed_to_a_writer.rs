//! The caller's schedule would count the call as a reader, and overlap it with other readers.

use warpweft::prelude::*;

command_group! {
    pub fn clear(v: &mut [u32]) {
        fill(v, 0);
    }
    pub fn reset(v: &mut [u32]) {
        //- run(clear(&v));
        run(clear(&mut v)); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1]);
    queue.submit(reset(&mut v))?;
    assert_eq!(v.read()?, [0]);
});
