//! Nothing makes the item that sets the flag run before, or beside, the ones that wait for it.

use warpweft::prelude::*;

command_group! {
    pub fn relay(turn: &mut [u32]) {
        //- parallel_for(8, |i| {
        concurrent(roles(8, |i| { //+
            signals(turn).wait(0, i as u32);
            signals(turn).add(0, 1);
        //- });
        })); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut turn = Buffer::zeroed(1);
    queue.submit(relay(&mut turn))?;
    assert_eq!(turn.read()?, [8]);
});
