//! Items would disagree on the variable, and then on which barriers to go to.

use warpweft::prelude::*;

command_group! {
    pub fn last(out: &mut [usize]) {
        teams(out.len(), 64, |i, team| {
            //- let mut seen = 0;
            //- team.each((), |item, ()| seen = seen.max(item));
            let seen = team.max(0..64, |item| item); //+
            out[i] = seen;
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(2);
    queue.submit(last(&mut out))?;
    assert_eq!(out.read()?, [63; 2]);
});
