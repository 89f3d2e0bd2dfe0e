//! A GPU runs the team's own code once for each item and the CPU once, so they would count
//! differently.

use warpweft::prelude::*;

command_group! {
    pub fn count_teams(count: &mut [u32]) {
        teams(3, 64, |_, team| {
            //- atomic(count)[0].add(1);
            team.deal(0..1, atomic(count), |_, count_once| count_once[0].add(1)); //+
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut count = Buffer::zeroed(1);
    queue.submit(count_teams(&mut count))?;
    assert_eq!(count.read()?, [3]);
});
