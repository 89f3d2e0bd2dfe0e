//! A layout that claimed more elements than it has room for would reach past shared memory.

use warpweft::prelude::*;

//- #[derive(Clone, Copy)]
//- struct Roomy;
//- impl warpweft::Layout for Roomy {
    //- type Point = usize;
    //- fn shapes(self) -> [usize; 2] { [1024, 1] }
//- }

command_group! {
    pub fn last(out: &mut [usize]) {
        //- teams(1, 32, |i, team| out[i] = team.shared::<usize>(Roomy, |k| k)[1023]);
        teams(1, 32, |i, team| out[i] = team.shared::<usize>(1024, |k| k)[1023]); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(1);
    queue.submit(last(&mut out))?;
    assert_eq!(out.read()?, [1023]);
});
