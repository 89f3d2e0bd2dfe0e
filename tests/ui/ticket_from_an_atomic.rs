//! The old value depends on which items ran first, so the result would differ between runs.

use warpweft::prelude::*;

command_group! {
    pub fn places(sizes: &[u32], next: &mut [u32], starts: &mut [u32]) {
        //- parallel_for(sizes.len(), |i| starts[i] = atomic(next)[0].add(sizes[i]));
        next[0] = scan(sizes.len(), starts, |i| sizes[i]); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let (mut next, mut starts) = (Buffer::zeroed(1), Buffer::zeroed(3));
    queue.submit(places(&vec![2, 3, 4].into(), &mut next, &mut starts))?;
    assert_eq!((next.read()?, starts.read()?), (&[9][..], &[0, 2, 5][..]));
});
