//! `swap` writes an element that belongs to another item.

use warpweft::prelude::*;

command_group! {
    pub fn reverse(v: &mut [u32]) {
        //- parallel_for(v.len() / 2, |i| v.swap(i, v.len() - 1 - i));
        single_task(|| v.reverse()); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2, 3]);
    queue.submit(reverse(&mut v))?;
    assert_eq!(v.read()?, [3, 2, 1]);
});
