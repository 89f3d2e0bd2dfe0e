//! Roles run at the same time, so their plain writes to one buffer race.

use warpweft::prelude::*;

command_group! {
    pub fn both(out: &mut [u32]) {
        //- concurrent(role(|| out[0] += 1), role(|| out[0] += 2));
        concurrent(role(|| _ = signals(out).add(0, 1)), role(|| _ = signals(out).add(0, 2))); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(1);
    queue.submit(both(&mut out))?;
    assert_eq!(out.read()?, [3]);
});
