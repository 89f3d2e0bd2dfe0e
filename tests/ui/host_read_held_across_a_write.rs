//! The submission changes the buffer while the host is still looking at it.

use warpweft::prelude::*;

command_group! {
    pub fn clear(v: &mut [u32]) {
        fill(v, 0);
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2]);
    //- let before = v.read()?;
    let before = v.read()?.to_vec(); //+
    queue.submit(clear(&mut v))?.wait()?;
    assert_eq!(before, [1, 2]);
});
