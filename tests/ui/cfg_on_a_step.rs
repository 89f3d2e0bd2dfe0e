//! The macro cannot evaluate the attribute, so the step would run regardless.

use warpweft::prelude::*;

command_group! {
    pub fn scrub(v: &mut [u32]) {
        //- #[cfg(false)]
        //- fill(v, 0);
        if cfg!(false) { fill(v, 0); } //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1]);
    queue.submit(scrub(&mut v))?;
    assert_eq!(v.read()?, [1]);
});
