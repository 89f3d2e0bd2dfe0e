//! The closure runs on the host at submit, where the elements are not, and before they are
//! computed.

#![allow(unsafe_code)]

use warpweft::prelude::*;

command_group! {
    pub fn spread(x: &[u32], v: &mut [u32]) {
        //- unsafe { foreign(|stream| crate::fill_words(stream, writes(v), x[0], v.len())) }
        // SAFETY: the length is the buffer's. //+
        unsafe { foreign(|stream| crate::fill_words(stream, writes(v), 1, v.len())) } //+
        parallel_for(v.len(), |i| v[i] *= x[0]); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(2);
    if crate::runs_foreign_steps(queue, spread(&vec![7].into(), &mut v))? {
        assert_eq!(v.read()?, [7, 7]);
    }
});
