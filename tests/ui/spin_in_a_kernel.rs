//! The item whose turn it is may not start until this one has ended.

use core::sync::atomic::Ordering::AcqRel;

use warpweft::prelude::*;

#[kernel]
pub fn take_turns(i: Index, turn: &[OrderDependent<usize>]) {
    //- while turn[0].fetch_add(0, AcqRel) != i {}
    turn[0].fetch_max(i + 1, AcqRel);
}

#[cfg(test)]
check!(|queue| {
    let mut turn = Buffer::zeroed(1);
    queue.submit(take_turns::over(4, &mut turn))?;
    assert_eq!(turn.read()?, [4]);
});
