//! Every item would hold all of the buffer mutably, and the function could write any element.

use warpweft::prelude::*;

//- fn bump(v: &mut [u32], i: Index) {
    //- v[i] += 1;
fn bump(element: &mut u32) { //+
    *element += 1; //+
}

command_group! {
    pub fn bump_all(v: &mut [u32]) {
        //- parallel_for(v.len(), |i| bump(&mut v, i));
        parallel_for(v.len(), |i| bump(&mut v[i])); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2]);
    queue.submit(bump_all(&mut v))?;
    assert_eq!(v.read()?, [2, 3]);
});
