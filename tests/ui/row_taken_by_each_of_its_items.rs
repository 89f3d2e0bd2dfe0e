//! Each item of a row would get the whole row to write.

use warpweft::prelude::*;

command_group! {
    pub fn reverse_rows(u: &mut Grid2<u32>) {
        //- parallel_for(u.shape(), |[y, _]| u.row_mut(y).reverse());
        parallel_for(u.shape()[0], |y| u.row_mut(y).reverse()); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut u = (0..6).collect::<Buffer<_>>().reshape([2, 3])?;
    queue.submit(reverse_rows(&mut u))?;
    assert_eq!(u.read()?, [2, 1, 0, 5, 4, 3]);
});
