//! `#[stack]` takes the bytes that recursion may use in each thread of a GPU.

use warpweft::prelude::*;

command_group! {
    //- #[stack(1 << 20)]
    #[stack(16384)] //+
    pub fn sort(v: &mut [u32]) {
        single_task(|| v.sort_unstable());
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![3, 1, 2]);
    queue.submit(sort(&mut v))?;
    assert_eq!(v.read()?, [1, 2, 3]);
});
