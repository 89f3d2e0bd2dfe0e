//! A step runs before the rest of its expression, so the read to its left would see what it wrote.

use warpweft::prelude::*;

command_group! {
    pub fn drain(v: &mut [u32]) -> u32 {
        //- v[0] + sum(v.len(), |i| core::mem::take(&mut v[i]))
        let first = v[0]; //+
        first + sum(v.len(), |i| core::mem::take(&mut v[i])) //+
    }
}

#[cfg(test)]
check!(|queue| {
    assert_eq!(queue.submit(drain(&mut vec![1, 2].into()))?.wait()?, 4);
});
