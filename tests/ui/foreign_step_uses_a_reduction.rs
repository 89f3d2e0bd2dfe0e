//! The closure runs at submit, before the device has computed the value.

#![allow(unsafe_code)]

use warpweft::prelude::*;

command_group! {
    pub fn spread_total(v: &mut [u32]) {
        let total = sum(v.len(), |i| v[i]);
        //- unsafe { foreign(|stream| crate::fill_words(stream, writes(v), total, v.len())) }
        // SAFETY: the length is the buffer's. //+
        unsafe { foreign(|stream| crate::fill_words(stream, writes(v), 1, v.len())) } //+
        parallel_for(v.len(), |i| v[i] *= total); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![3, 4]);
    if crate::runs_foreign_steps(queue, spread_total(&mut v))? {
        assert_eq!(v.read()?, [7, 7]);
    }
});
