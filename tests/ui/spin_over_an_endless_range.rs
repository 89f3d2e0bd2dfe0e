//! A `for` with no end waits as a `loop` does, for an item that may never run.

use core::sync::atomic::Ordering::AcqRel;

use warpweft::prelude::*;

command_group! {
    pub fn claim(slots: &mut [u32], n: usize) {
        parallel_for(n, |_| {
            //- for k in 0.. {
            for k in 0..n { //+
                if order_dependent(slots)[k % n].swap(1, AcqRel) == 0 { break; }
            }
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut slots = Buffer::zeroed(3);
    queue.submit(claim(&mut slots, 3))?;
    assert_eq!(slots.read()?, [1, 1, 1]);
});
