//! The sum would differ from run to run, which must be asked for by name.

use warpweft::prelude::*;

command_group! {
    pub fn total(x: &[f32], out: &mut [f32]) {
        //- parallel_for(x.len(), |i| atomic(out)[0].add(x[i]));
        out[0] += sum(x.len(), |i| x[i]); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::from(vec![1.0]);
    queue.submit(total(&vec![0.5; 1000].into(), &mut out))?;
    assert_eq!(out.read()?, [501.0]);
});
