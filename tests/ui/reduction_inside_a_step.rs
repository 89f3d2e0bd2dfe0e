//! A reduction waits for all its items, and those of a step need not be running together.

use warpweft::prelude::*;

command_group! {
    pub fn normalise(x: &[f32], out: &mut [f32]) {
        //- parallel_for(x.len(), |i| out[i] = x[i] / sum(x.len(), |k| x[k]));
        let total = sum(x.len(), |k| x[k]); //+
        parallel_for(x.len(), |i| out[i] = x[i] / total); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(2);
    queue.submit(normalise(&vec![1.0, 3.0].into(), &mut out))?;
    assert_eq!(out.read()?, [0.25, 0.75]);
});
