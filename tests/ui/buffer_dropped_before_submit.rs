//! Until it is submitted, a command only borrows its buffers, so this one would read freed memory.

use warpweft::prelude::*;

command_group! {
    pub fn total(x: &[u32]) -> u32 {
        sum(x.len(), |i| x[i])
    }
}

#[cfg(test)]
check!(|queue| {
    let x = Buffer::from(vec![1, 2]);
    let command = total(&x);
    //- drop(x);
    let event = queue.submit(command)?;
    drop(x); //+
    assert_eq!(event.wait()?, 3);
});
