//! `swap` trades addresses, which would tear the parts away from their whole.

use warpweft::prelude::*;

command_group! {
    pub fn exchange(v: &mut [u32]) {
        let (low, high) = v.split_at(v.len() / 2);
        //- swap(low, high);
        parallel_for(low.len(), |i| core::mem::swap(&mut low[i], &mut high[i])); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2, 3, 4]);
    queue.submit(exchange(&mut v))?;
    assert_eq!(v.read()?, [3, 4, 1, 2]);
});
