//! A `'static` view could be stored, and written while the host or another step reads the buffer.

use warpweft::prelude::*;

//- fn mark(chunk: &'static mut [u32]) {
fn mark(chunk: &mut [u32]) { //+
    chunk[0] = 1;
}

command_group! {
    pub fn mark_pairs(v: &mut [u32]) {
        parallel_for(v.len() / 2, |i| mark(v.chunk_mut(i, 2)));
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(4);
    queue.submit(mark_pairs(&mut v))?;
    assert_eq!(v.read()?, [1, 0, 1, 0]);
});
