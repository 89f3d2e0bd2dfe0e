//! The group takes its two arguments to be different memory, so it would gather from what it
//! writes.

use warpweft::prelude::*;

command_group! {
    pub fn reverse(from: &[u32], to: &mut [u32]) {
        parallel_for(to.len(), |i| to[i] = from[from.len() - 1 - i]);
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2, 3]);
    //- queue.submit(reverse(&v, &mut v))?;
    let old = std::mem::replace(&mut v, Buffer::zeroed(3)); //+
    queue.submit(reverse(&old, &mut v))?; //+
    assert_eq!(v.read()?, [3, 2, 1]);
});
