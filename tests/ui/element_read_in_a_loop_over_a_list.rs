//! The element would be read once, before the loop, though each trip changes it.

use warpweft::prelude::*;

command_group! {
    pub fn add(v: &mut [u32], term: u32, more: u32) {
        parallel_for(v.len(), |i| v[i] += term + more);
    }
    pub fn add_with_first(v: &mut [u32], term: u32) { //+
        run(add(v, term, v[0])); //+
    } //+
    pub fn add_all(terms: List<u32>, v: &mut [u32]) {
        for &term in terms {
            //- run(add(v, term, v[0]));
            run(add_with_first(v, term)); //+
        }
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1]);
    queue.submit(add_all(&[10, 100], &mut v))?;
    assert_eq!(v.read()?, [124]);
});
