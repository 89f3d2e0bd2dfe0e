//! The flag orders the roles, but nothing makes a plain read wait for it, or see the write.

use warpweft::prelude::*;

command_group! {
    pub fn send(out: &mut [u32]) {
        let (mut data, mut ready) = (temp::<u32>(1), temp::<u32>(1));
        concurrent(
            //- role(|| { data[0] = 7; signals(ready).set(0, 1) }),
            //- role(|| { signals(ready).wait(0, 1); out[0] = data[0] }),
            role(|| { signals(data).set(0, 7); signals(ready).set(0, 1) }), //+
            role(|| { signals(ready).wait(0, 1); out[0] = signals(data).get(0) }), //+
        );
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(1);
    queue.submit(send(&mut out))?;
    assert_eq!(out.read()?, [7]);
});
