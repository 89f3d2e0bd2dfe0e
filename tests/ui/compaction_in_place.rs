//! An early item's place in the output may be one that has not been read yet.

use warpweft::prelude::*;

command_group! {
    pub fn odd(v: &mut [u32]) -> usize {
        //- compact(v.len(), v, |i| (v[i] % 2 == 1).then_some(v[i]))
        let mut all = temp::<u32>(v.len()); //+
        copy(v, all); //+
        compact(v.len(), v, |i| (all[i] % 2 == 1).then_some(all[i])) //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![2, 3, 4, 5]);
    let kept = queue.submit(odd(&mut v))?.wait()?;
    assert_eq!(v.read()?[..kept], [3, 5]);
});
