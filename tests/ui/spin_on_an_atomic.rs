//! The item that holds the lock may be waiting for this one's place on the GPU.

use core::sync::atomic::Ordering::AcqRel;

use warpweft::prelude::*;

command_group! {
    pub fn triple(x: &mut [u32], n: usize) {
        parallel_for(n, |_| {
            //- while order_dependent(x)[1].swap(1, AcqRel) != 0 {}
            order_dependent(x)[0].fetch_update(AcqRel, |old| 3 * old);
            //- order_dependent(x)[1].swap(0, AcqRel);
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut x = Buffer::from(vec![1]);
    queue.submit(triple(&mut x, 4))?;
    assert_eq!(x.read()?, [81]);
});
