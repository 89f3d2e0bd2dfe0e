//! The whole holds the part, so this gathers from what it writes.

use warpweft::prelude::*;

command_group! {
    pub fn fold(v: &mut [u32]) {
        let (low, high) = v.split_at(2);
        //- parallel_for(2, |i| low[i] += v[i + 2]);
        parallel_for(2, |i| low[i] += high[i]); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2, 3, 4]);
    queue.submit(fold(&mut v))?;
    assert_eq!(v.read()?, [4, 6, 3, 4]);
});
