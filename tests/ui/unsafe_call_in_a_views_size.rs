//! The size is the user's code, so the `unsafe` that makes the view does not cover it.

use warpweft::prelude::*;

command_group! {
    pub fn number(v: &mut [usize]) {
        //- parallel_for(2, |i| v.chunk_mut(i, usize::unchecked_add(1, 1)).fill(i));
        parallel_for(2, |i| v.chunk_mut(i, usize::strict_add(1, 1)).fill(i)); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(4);
    queue.submit(number(&mut v))?;
    assert_eq!(v.read()?, [0, 0, 1, 1]);
});
