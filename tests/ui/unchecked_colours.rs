//! Nothing says that a plain list has each index once, so two items could own one element.

use warpweft::prelude::*;

command_group! {
    //- pub fn mark(v: &mut [u32], lists: &[u32]) {
    pub fn mark(v: &mut [u32], lists: Colours) { //+
        for (mine, _) in v.colours(lists) {
            parallel_for(mine, |i| mine[i] += 1);
        }
    }
}

#[cfg(test)]
check!(|queue| {
    let (mut v, lists) = (Buffer::zeroed(4), warpweft::Colouring::new(4, [vec![3, 0], vec![1]])?);
    queue.submit(mark(&mut v, &lists))?;
    assert_eq!(v.read()?, [1, 1, 0, 1]);
});
