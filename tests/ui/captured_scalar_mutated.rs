//! All items would add to one variable at once, and additions would be lost.

use warpweft::prelude::*;

command_group! {
    pub fn total(v: &[f64]) -> f64 {
        //- let mut total = 0.0;
        //- parallel_for(v.len(), |i| total += v[i]);
        //- total
        sum(v.len(), |i| v[i]) //+
    }
}

#[cfg(test)]
check!(|queue| {
    assert_eq!(queue.submit(total(&vec![0.5; 1000].into()))?.wait()?, 500.0);
});
