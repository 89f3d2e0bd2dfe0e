//! A GPU has no atomic of one byte, and a wider one would reach the neighbours or pass the end.

use warpweft::prelude::*;

command_group! {
    //- pub fn mark(at: &[usize], seen: &mut [u8]) {
    pub fn mark(at: &[usize], seen: &mut [u32]) { //+
        parallel_for(at.len(), |i| atomic(seen)[at[i]].max(1));
    }
}

#[cfg(test)]
check!(|queue| {
    let mut seen = Buffer::zeroed(3);
    queue.submit(mark(&vec![2, 0, 2].into(), &mut seen))?;
    assert_eq!(seen.read()?, [1, 0, 1]);
});
