//! Once it is changed, the index no longer tells the items' elements apart.

use warpweft::prelude::*;

command_group! {
    pub fn round_down(v: &mut [usize]) {
        //- parallel_for(v.len(), |mut i| { i -= i % 2; v[i] = i });
        parallel_for(v.len(), |i| v[i] = i - i % 2); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(4);
    queue.submit(round_down(&mut v))?;
    assert_eq!(v.read()?, [0, 0, 2, 2]);
});
