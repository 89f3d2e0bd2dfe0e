//! Two items with the same value would both read the bin before either wrote it.

use warpweft::prelude::*;

command_group! {
    pub fn histogram(x: &[u8], bins: &mut [u32]) {
        //- parallel_for(x.len(), |i| bins[x[i] as usize] += 1);
        parallel_for(x.len(), |i| atomic(bins)[x[i] as usize].add(1)); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut bins = Buffer::zeroed(3);
    queue.submit(histogram(&vec![2, 0, 2, 2].into(), &mut bins))?;
    assert_eq!(bins.read()?, [1, 0, 3]);
});
