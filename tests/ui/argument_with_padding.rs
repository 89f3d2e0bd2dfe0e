//! The bytes between the fields are uninitialised, and would be copied to the device.

use warpweft::prelude::*;

command_group! {
    //- pub fn ramp(v: &mut [u64], line: (u8, u64)) {
        //- parallel_for(v.len(), |i| v[i] = u64::from(line.0) * i as u64 + line.1);
    pub fn ramp(v: &mut [u64], slope: u8, start: u64) { //+
        parallel_for(v.len(), |i| v[i] = u64::from(slope) * i as u64 + start); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(3);
    queue.submit(ramp(&mut v, 2, 10))?;
    assert_eq!(v.read()?, [10, 12, 14]);
});
