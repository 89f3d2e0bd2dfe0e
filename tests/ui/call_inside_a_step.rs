//! A work-item cannot wait for a whole group's kernels, which may need its place on the GPU.

use warpweft::prelude::*;

command_group! {
    pub fn square(x: u32) -> u32 {
        x * x
    }
    pub fn squares(v: &mut [u32]) {
        //- parallel_for(v.len(), |i| v[i] = run(square(3)));
        let nine = run(square(3)); //+
        parallel_for(v.len(), |i| v[i] = nine); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(2);
    queue.submit(squares(&mut v))?;
    assert_eq!(v.read()?, [9, 9]);
});
