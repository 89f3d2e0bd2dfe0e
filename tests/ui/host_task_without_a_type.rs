//! The GPU's build cannot see into a host task, and could take its result for another type.

use warpweft::prelude::*;

command_group! {
    pub fn ask(v: &mut [u32]) {
        //- let answer = host_task(|| {
        let answer = host_task(|| -> u32 { //+
            "42".parse().unwrap()
        });
        fill(v, answer);
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(2);
    queue.submit(ask(&mut v))?;
    assert_eq!(v.read()?, [42; 2]);
});
