//! A row of the core would take in the halo's elements at its ends, which other steps may be using.

use warpweft::prelude::*;

command_group! {
    pub fn mark(u: &mut Grid2<u32>) {
        let (_, core) = u.split_halo(1);
        //- parallel_for(1..u.shape()[0] - 1, |y| core.row_mut(y).fill(1));
        fill(core, 1); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut u = Buffer::zeroed([3, 3]);
    queue.submit(mark(&mut u))?;
    assert_eq!(u.read()?, [0, 0, 0, 0, 1, 0, 0, 0, 0]);
});
