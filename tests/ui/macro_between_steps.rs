//! A macro could use a buffer out of the analysis's sight, and so be left out of the order.

use warpweft::prelude::*;

command_group! {
    pub fn checked_total(x: &[u32]) -> u32 {
        //- assert!(x[0] > 0);
        single_task(|| assert!(x[0] > 0)); //+
        sum(x.len(), |i| x[i])
    }
}

#[cfg(test)]
check!(|queue| {
    assert_eq!(queue.submit(checked_total(&vec![1, 2].into()))?.wait()?, 3);
});
