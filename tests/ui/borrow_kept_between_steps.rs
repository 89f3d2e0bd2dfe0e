//! A later step may change the element, or the buffer may move, while the borrow is alive.

use warpweft::prelude::*;

command_group! {
    pub fn subtract_first(v: &mut [u32]) {
        //- let first = &v[0];
        //- parallel_for(v.len(), |i| v[i] -= *first);
        let first = v[0]; //+
        parallel_for(v.len(), |i| v[i] -= first); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![2, 5]);
    queue.submit(subtract_first(&mut v))?;
    assert_eq!(v.read()?, [0, 3]);
});
