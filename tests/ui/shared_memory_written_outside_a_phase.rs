//! Every item runs the team's own code, so all of them would add at once.

use warpweft::prelude::*;

command_group! {
    pub fn count(out: &mut [u32]) {
        teams(out.len(), 64, |i, team| {
            let mut tile = team.shared::<u32>(1, |_| 0);
            //- tile[0] += 1;
            team.update(&mut tile, |_, element| *element += 1); //+
            out[i] = tile[0];
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(2);
    queue.submit(count(&mut out))?;
    assert_eq!(out.read()?, [1; 2]);
});
