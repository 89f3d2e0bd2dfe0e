//! `r#i` is `i`, so `out[i]` would no longer be the item's own element.

use warpweft::prelude::*;

command_group! {
    pub fn spread(x: &[u32], out: &mut [u32]) {
        parallel_for(out.len(), |i| {
            //- let r#i = 0;
            //- out[i] = x[i];
            out[r#i] = x[0]; //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(2);
    queue.submit(spread(&vec![1, 2].into(), &mut out))?;
    assert_eq!(out.read()?, [1, 1]);
});
