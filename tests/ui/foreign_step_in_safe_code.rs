//! Nothing can check that the foreign code keeps to the buffers that the step names.

#![allow(unsafe_code)]

use warpweft::prelude::*;

command_group! {
    pub fn sevens(v: &mut [u32]) {
        //- foreign(|stream| crate::fill_words(stream, writes(v), 7, v.len()));
        // SAFETY: the length is the buffer's. //+
        unsafe { foreign(|stream| crate::fill_words(stream, writes(v), 7, v.len())) } //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(2);
    if crate::runs_foreign_steps(queue, sevens(&mut v))? {
        assert_eq!(v.read()?, [7, 7]);
    }
});
