//! Under a second name, a gather from the buffer being written would go unnoticed.

use warpweft::prelude::*;

command_group! {
    pub fn reverse(v: &mut [u32]) {
        //- let w = v;
        let mut w = temp::<u32>(v.len()); //+
        copy(v, w); //+
        parallel_for(v.len(), |i| v[i] = w[v.len() - 1 - i]);
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2, 3]);
    queue.submit(reverse(&mut v))?;
    assert_eq!(v.read()?, [3, 2, 1]);
});
