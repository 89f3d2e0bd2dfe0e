//! Parts of two different splits may overlap, so one item would overwrite what another has yet to
//! read.

use warpweft::prelude::*;

command_group! {
    pub fn shift(v: &mut [u32]) {
        let (front, _) = v.split_at(v.len() - 1);
        let (_, back) = v.split_at(1);
        //- copy(front, back);
        let mut held = temp::<u32>(front.len()); //+
        copy(front, held); //+
        copy(held, back); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2, 3]);
    queue.submit(shift(&mut v))?;
    assert_eq!(v.read()?, [1, 1, 2]);
});
