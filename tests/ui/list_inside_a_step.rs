//! A list is in the host's memory, and is gone once the group is submitted.

use warpweft::prelude::*;

command_group! {
    pub fn fill_with_first(values: List<u32>, v: &mut [u32]) {
        //- parallel_for(v.len(), |i| v[i] = values[0]);
        let first = values[0]; //+
        parallel_for(v.len(), |i| v[i] = first); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(2);
    queue.submit(fill_with_first(&[7, 8], &mut v))?;
    assert_eq!(v.read()?, [7, 7]);
});
