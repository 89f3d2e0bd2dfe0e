//! Items of one colour run together, so one would read what another is writing.

use warpweft::prelude::*;

command_group! {
    pub fn relax(v: &mut [u32]) {
        for (mine, rest) in v.colours(checkerboard(1..v.len())) {
            //- parallel_for(mine, |i| mine[i] += mine[i - 1]);
            parallel_for(mine, |i| mine[i] += rest[i - 1]); //+
        }
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1; 4]);
    queue.submit(relax(&mut v))?;
    assert_eq!(v.read()?, [1, 2, 2, 3]);
});
