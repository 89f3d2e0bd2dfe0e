//! An item would read its neighbour's element while the neighbour is changing it.

use warpweft::prelude::*;

command_group! {
    pub fn pairs(out: &mut [usize]) {
        teams(out.len(), 64, |i, team| {
            let mut tile = team.shared::<usize>(64, |k| k);
            //- team.update(&mut tile, |k, element| *element += tile[(k + 1) % 64]);
            let next = team.shared::<usize>(64, |k| tile[(k + 1) % 64]); //+
            team.update(&mut tile, |k, element| *element += next[k]); //+
            out[i] = tile[63];
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(1);
    queue.submit(pairs(&mut out))?;
    assert_eq!(out.read()?, [63]);
});
