//! The size of a view is worked out before the step starts, so a name in it must not mean something
//! else inside the step.

use warpweft::prelude::*;

pub const WIDTH: usize = 2;

pub mod wide {
    pub const WIDTH: usize = 4;
}

command_group! {
    pub fn paint(v: &mut [u32]) {
        parallel_for(v.len() / WIDTH / 2, |i| {
            //- use wide::*;
            //- v.chunk_mut(i, WIDTH).fill(4);
            v.chunk_mut(i, wide::WIDTH).fill(4); //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(8);
    queue.submit(paint(&mut v))?;
    assert_eq!(v.read()?, [4; 8]);
});
