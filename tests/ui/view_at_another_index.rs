//! Two work-items would get the same chunk.

use warpweft::prelude::*;

command_group! {
    pub fn number(v: &mut [usize]) {
        //- parallel_for(v.len(), |i| v.chunk_mut(i / 2, 2).fill(i / 2));
        parallel_for(v.len() / 2, |i| v.chunk_mut(i, 2).fill(i)); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(4);
    queue.submit(number(&mut v))?;
    assert_eq!(v.read()?, [0, 0, 1, 1]);
});
