//! A handle's value is in the host's memory, which a GPU cannot read.

use warpweft::prelude::*;

command_group! {
    pub fn fill_from(setting: &mut Handle<u32>, v: &mut [u32]) {
        //- parallel_for(v.len(), |i| v[i] = *setting);
        let value = host_task(|| -> u32 { *setting }); //+
        parallel_for(v.len(), |i| v[i] = value); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(2);
    queue.submit(fill_from(&mut warpweft::Handle::new(7), &mut v))?;
    assert_eq!(v.read()?, [7, 7]);
});
