//! The same holds for a call or a scan, and for a read through any part of the buffer.

use warpweft::prelude::*;

command_group! {
    pub fn clear(v: &mut [u32]) -> usize {
        fill(v, 0);
        v.len()
    }
    pub fn first_and_len(v: &mut [u32]) -> usize {
        let (low, _) = v.split_at(1);
        //- low[0] as usize + run(clear(v))
        let first = low[0] as usize; //+
        first + run(clear(v)) //+
    }
}

#[cfg(test)]
check!(|queue| {
    assert_eq!(queue.submit(first_and_len(&mut vec![10, 2].into()))?.wait()?, 12);
});
