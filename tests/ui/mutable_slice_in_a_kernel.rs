//! Every work-item would get the whole buffer, and two could write one element.

use warpweft::prelude::*;

#[kernel]
//- pub fn count(i: Index, bins: &mut [u32]) {
    //- bins[i % 4] += 1;
pub fn count(i: Index, bins: &[Atomic<u32>]) { //+
    bins[i % 4].add(1); //+
}

#[cfg(test)]
check!(|queue| {
    let mut bins = Buffer::zeroed(4);
    queue.submit(count::over(1001, &mut bins))?;
    assert_eq!(bins.read()?, [251, 250, 250, 250]);
});
