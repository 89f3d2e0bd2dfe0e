//! The whole buffer moves to the host and back, over what other steps write to its other part
//! meanwhile.

use warpweft::prelude::*;

command_group! {
    pub fn sort_head(v: &mut [u32]) {
        //- let (head, _) = v.split_at(2);
        //- host_task(|| head.sort());
        host_task(|| v[..2].sort()); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![3, 2, 1]);
    queue.submit(sort_head(&mut v))?;
    assert_eq!(v.read()?, [2, 3, 1]);
});
