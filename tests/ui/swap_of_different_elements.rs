//! Each buffer would get memory that was sized for the other's elements.

use warpweft::prelude::*;

command_group! {
    pub fn widen(narrow: &mut [u8], wide: &mut [u64]) {
        //- swap(narrow, wide);
        parallel_for(wide.len(), |i| (narrow[i], wide[i]) = (wide[i] as u8, narrow[i].into())); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let (mut narrow, mut wide) = (Buffer::from(vec![1]), Buffer::from(vec![2]));
    queue.submit(widen(&mut narrow, &mut wide))?;
    assert_eq!((narrow.read()?[0], wide.read()?[0]), (2, 1));
});
