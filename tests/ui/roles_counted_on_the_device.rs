//! A count that is not known at submit cannot be checked against what the device can hold at once.

use warpweft::prelude::*;

command_group! {
    //- pub fn meet(count: &mut [u32]) {
        //- let n = count[1];
    pub fn meet(count: &mut [u32], n: u32) { //+
        concurrent(roles(n as usize, |_| {
            signals(count).add(0, 1);
            signals(count).wait(0, n);
        }));
    }
}

#[cfg(test)]
check!(|queue| {
    let mut count = Buffer::zeroed(1);
    queue.submit(meet(&mut count, 3))?;
    assert_eq!(count.read()?, [3]);
});
