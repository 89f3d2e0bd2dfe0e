//! With its axes exchanged, the index is that of another item's element.

use warpweft::prelude::*;

command_group! {
    pub fn transpose(from: &Grid2<u32>, to: &mut Grid2<u32>) {
        //- parallel_for(from.shape(), |[y, x]| to[[x, y]] = from[[y, x]]);
        parallel_for(to.shape(), |[y, x]| to[[y, x]] = from[[x, y]]); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let (from, mut to) = ((0..6).collect::<Buffer<_>>().reshape([2, 3])?, Buffer::zeroed([3, 2]));
    queue.submit(transpose(&from, &mut to))?;
    assert_eq!(to.read()?, [0, 3, 1, 4, 2, 5]);
});
