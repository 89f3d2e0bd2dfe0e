//! A buffer is moved and zeroed as bytes, and most bytes are not a `bool`.

use warpweft::prelude::*;

command_group! {
    //- pub fn flag(x: &[i32], negative: &mut [bool]) {
    pub fn flag(x: &[i32], negative: &mut [u8]) { //+
        parallel_for(x.len(), |i| negative[i] = x[i].is_negative().into());
    }
}

#[cfg(test)]
check!(|queue| {
    let mut negative = Buffer::zeroed(2);
    queue.submit(flag(&vec![-1, 1].into(), &mut negative))?;
    assert_eq!(negative.read()?, [1, 0]);
});
