//! Every item of a row has the same `y`, so they would all write one element.

use warpweft::prelude::*;

command_group! {
    pub fn row_sums(u: &Grid2<u32>, sums: &mut [u32]) {
        //- parallel_for(u.shape(), |[y, x]| sums[y] += u[[y, x]]);
        parallel_for(sums.len(), |y| sums[y] += u.row(y).iter().sum::<u32>()); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let (u, mut sums) = ((0..6).collect::<Buffer<_>>().reshape([2, 3])?, Buffer::zeroed(2));
    queue.submit(row_sums(&u, &mut sums))?;
    assert_eq!(sums.read()?, [3, 12]);
});
