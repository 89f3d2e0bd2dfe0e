//! Each `shared` has one place in memory, so every trip's array would be the same one.

use warpweft::prelude::*;

command_group! {
    pub fn rounds(out: &mut [usize]) {
        teams(1, 32, |i, team| {
            let mut cells = team.shared::<usize>(32, |_| 0); //+
            for round in 0..3 {
                //- let cells = team.shared::<usize>(32, |k| k * round);
                team.update(&mut cells, |k, cell| *cell = k * round); //+
                out[i] += cells[31];
            }
        });
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(1);
    queue.submit(rounds(&mut out))?;
    assert_eq!(out.read()?, [93]);
});
