//! The value would depend on which items had run.

use warpweft::prelude::*;

command_group! {
    pub fn count(counter: &mut [u32], totals: &mut [u32]) {
        //- parallel_for(totals.len(), |i| { atomic(counter)[0].add(1); totals[i] = counter[0] });
        parallel_for(totals.len(), |_| atomic(counter)[0].add(1)); //+
        parallel_for(totals.len(), |i| totals[i] = counter[0]); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut totals = Buffer::zeroed(500);
    queue.submit(count(&mut Buffer::zeroed(1), &mut totals))?;
    assert_eq!(totals.read()?, [500; 500]);
});
