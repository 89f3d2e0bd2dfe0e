//! A plain read may be hoisted out of the loop, which then never sees the other role's write.

use warpweft::prelude::*;

command_group! {
    pub fn meet(count: &mut [u32]) {
        concurrent(roles(2, |_| {
            signals(count).add(0, 1);
            //- while count[0] < 2 {}
            signals(count).wait(0, 2); //+
        }));
    }
}

#[cfg(test)]
check!(|queue| {
    let mut count = Buffer::zeroed(1);
    queue.submit(meet(&mut count))?;
    assert_eq!(count.read()?, [2]);
});
