//! It would leave the loop, which is unrolled at submit, but the steps after it would still run.

use warpweft::prelude::*;

command_group! {
    pub fn add(v: &mut [u32], term: u32) {
        parallel_for(v.len(), |i| v[i] += term);
    }
    pub fn add_up_to_zero(terms: List<u32>, v: &mut [u32]) {
        for &term in terms {
            //- if term == 0 { return; }
            if term == 0 { break; } //+
            run(add(v, term));
        }
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(1);
    queue.submit(add_up_to_zero(&[7, 0, 8], &mut v))?;
    assert_eq!(v.read()?, [7]);
});
