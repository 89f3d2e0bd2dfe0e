//! The loop runs on the host at submit, when earlier work may still be using the buffer.

use warpweft::prelude::*;

command_group! {
    pub fn add(v: &mut [u32], term: u32) {
        parallel_for(v.len(), |i| v[i] += term);
    }
    pub fn add_all(terms: List<u32>, v: &mut [u32]) {
        for &term in terms {
            //- parallel_for(v.len(), |i| v[i] += term);
            run(add(v, term)); //+
        }
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(1);
    queue.submit(add_all(&[7, 8], &mut v))?;
    assert_eq!(v.read()?, [15]);
});
