//! After the macro, `out[i]` would look like the item's own element and be another's.

use warpweft::prelude::*;

macro_rules! set {
    ($name:ident, $value:expr) => { let $name = $value; };
}

command_group! {
    pub fn spread(x: &[u32], out: &mut [u32]) {
        parallel_for(out.len(), |i| {
            //- set!(i, 0);
            //- out[i] = x[i];
            set!(first, i - i % 2); //+
            out[i] = x[first]; //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(3);
    queue.submit(spread(&vec![1, 2, 3].into(), &mut out))?;
    assert_eq!(out.read()?, [1, 1, 3]);
});
