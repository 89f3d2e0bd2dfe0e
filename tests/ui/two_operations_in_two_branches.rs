//! Items that take different branches would do different things to one element, in any order.

use warpweft::prelude::*;

command_group! {
    pub fn parities(out: &mut [u32], n: usize) {
        parallel_for(n, |i| match i % 2 {
            0 => atomic(out)[0].add(1),
            //- _ => atomic(out)[0].xor(0x55),
            _ => atomic(out)[1].xor(0x55), //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(2);
    queue.submit(parities(&mut out, 7))?;
    assert_eq!(out.read()?, [4, 0x55]);
});
