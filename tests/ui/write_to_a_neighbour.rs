//! Element `i + 1` belongs to the next item, which may be writing it at the same time.

use warpweft::prelude::*;

command_group! {
    pub fn shift(v: &mut [u32], x: &[u32]) {
        //- parallel_for(v.len() - 1, |i| v[i + 1] = x[i]);
        parallel_for(1..v.len(), |i| v[i] = x[i - 1]); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(3);
    queue.submit(shift(&mut v, &vec![7, 8].into()))?;
    assert_eq!(v.read()?, [0, 7, 8]);
});
