//! Later steps would not wait for a change that is not the task's result.

use warpweft::prelude::*;

command_group! {
    pub fn spread(x: &[u32], out: &mut [u32]) {
        //- let mut first = 0;
        //- single_task(|| first = x[0]);
        let first = single_task(|| x[0]); //+
        fill(out, first);
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(2);
    queue.submit(spread(&vec![7].into(), &mut out))?;
    assert_eq!(out.read()?, [7; 2]);
});
