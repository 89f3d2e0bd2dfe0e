//! Views are cut before the step starts, where the name would mean the outer constant.

use warpweft::prelude::*;

const WIDTH: usize = 2;

command_group! {
    pub fn number(v: &mut [usize]) {
        parallel_for(2, |i| {
            //- const WIDTH: usize = 1;
            v.chunk_mut(i, WIDTH).fill(i);
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(4);
    queue.submit(number(&mut v))?;
    assert_eq!(v.read()?, [0, 0, 1, 1]);
});
