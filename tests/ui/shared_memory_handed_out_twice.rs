//! One item's elements are in another item's tile.

use warpweft::prelude::*;

command_group! {
    pub fn twice(out: &mut [u32]) {
        teams(1, 32, |i, team| {
            let mut cells = team.shared::<u32>(64, |_| 1);
            //- team.each((cells.tiles(2), &mut cells), |_, (mut pair, own)| {
                //- pair[0] += 1;
                //- own.for_each(|(_, cell)| *cell *= 3);
            //- });
            team.each(cells.tiles(2), |_, mut pair| pair[0] += 1); //+
            team.each(&mut cells, |_, own| own.for_each(|(_, cell)| *cell *= 3)); //+
            out[i] = cells[62] + cells[63];
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(1);
    queue.submit(twice(&mut out))?;
    assert_eq!(out.read()?, [9]);
});
