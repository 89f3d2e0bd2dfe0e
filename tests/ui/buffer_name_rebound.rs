//! After the `let`, `v[i]` looks like the item's own element but is its neighbour's.

use warpweft::prelude::*;

command_group! {
    pub fn shift(v: &[u32], out: &mut [u32]) {
        parallel_for(out.len(), |i| {
            //- let v = &v[1..];
            //- out[i] = v[i];
            let rest = &v[1..]; //+
            out[i] = rest[i]; //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(2);
    queue.submit(shift(&vec![1, 2, 3].into(), &mut out))?;
    assert_eq!(out.read()?, [2, 3]);
});
