//! Several items have the same neighbour in `rest`, and others are reading it.

use warpweft::prelude::*;

command_group! {
    pub fn spread(v: &mut [u32]) {
        for (mine, rest) in v.colours(checkerboard(1..v.len() - 1)) {
            //- parallel_for(mine, |i| rest[i - 1] += mine[i]);
            parallel_for(mine, |i| mine[i] += rest[i + 1]); //+
        }
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1; 4]);
    queue.submit(spread(&mut v))?;
    assert_eq!(v.read()?, [1, 3, 2, 1]);
});
