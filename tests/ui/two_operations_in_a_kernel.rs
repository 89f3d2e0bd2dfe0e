//! Which of the two operations came last would depend on the order of the work-items.

use warpweft::prelude::*;

#[kernel]
pub fn bounds(x: &u32, out: &[Atomic<u32>]) {
    out[0].min(*x);
    //- out[0].max(*x);
    out[1].max(*x); //+
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::from(vec![9, 0]);
    queue.submit(bounds::over(3, &vec![1, 5, 2].into(), &mut out))?;
    assert_eq!(out.read()?, [1, 5]);
});
