//! The called group would gather from elements that it is writing.

use warpweft::prelude::*;

command_group! {
    pub fn take_last(from: &[u32], to: &mut [u32]) {
        parallel_for(to.len(), |i| to[i] = from[from.len() - 1 - i]);
    }
    pub fn mirror(v: &mut [u32]) {
        let (low, high) = v.split_at(v.len() / 2);
        //- run(take_last(&v, &mut low));
        run(take_last(&high, &mut low)); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2, 3, 4]);
    queue.submit(mirror(&mut v))?;
    assert_eq!(v.read()?, [4, 3, 3, 4]);
});
