//! A buffer with one axis has no shape to check a row and a column against.

use warpweft::prelude::*;

command_group! {
    pub fn corner(u: &Grid2<u32>) -> u32 {
        u[[1, 2]]
    }
}

#[cfg(test)]
check!(|queue| {
    let u: Buffer<u32> = (0..6).collect();
    let u = u.reshape([2, 3])?; //+
    assert_eq!(queue.submit(corner(&u))?.wait()?, 5);
});
