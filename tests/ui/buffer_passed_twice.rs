//! The called group takes its arguments to be distinct, so its one step would race.

use warpweft::prelude::*;

command_group! {
    pub fn exchange(a: &mut [u32], b: &mut [u32]) {
        parallel_for(a.len(), |i| core::mem::swap(&mut a[i], &mut b[i]));
    }
    pub fn exchange_halves(v: &mut [u32]) {
        //- run(exchange(&mut v, &mut v));
        let (low, high) = v.split_at(v.len() / 2); //+
        run(exchange(&mut low, &mut high)); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1, 2, 3, 4]);
    queue.submit(exchange_halves(&mut v))?;
    assert_eq!(v.read()?, [3, 4, 1, 2]);
});
