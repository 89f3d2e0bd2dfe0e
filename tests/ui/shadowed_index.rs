//! After the `let`, `v[i]` looks like the item's own element but is shared by two items.

use warpweft::prelude::*;

command_group! {
    pub fn halves(v: &mut [usize]) {
        parallel_for(v.len(), |i| {
            //- let i = i / 2;
            //- v[i] = i;
            let half = i / 2; //+
            v[i] = half; //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(4);
    queue.submit(halves(&mut v))?;
    assert_eq!(v.read()?, [0, 0, 1, 1]);
});
