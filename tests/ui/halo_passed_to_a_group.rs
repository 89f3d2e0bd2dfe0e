//! The called group would take the halo for the whole buffer, and write the core too.

use warpweft::prelude::*;

command_group! {
    pub fn clear(v: &mut [u32]) {
        fill(v, 0);
    }
    pub fn clear_border(v: &mut [u32]) {
        //- let (halo, _) = v.split_halo(1);
        //- run(clear(&mut halo));
        let (first, rest) = v.split_at(1); //+
        let (_, last) = rest.split_at(rest.len() - 1); //+
        run(clear(&mut first)); //+
        run(clear(&mut last)); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2, 3]);
    queue.submit(clear_border(&mut v))?;
    assert_eq!(v.read()?, [0, 2, 0]);
});
