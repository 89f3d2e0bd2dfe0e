//! The analysis cannot see this write to a neighbour, so the buffer's type has to stop it.

use warpweft::prelude::*;

macro_rules! set {
    //- ($v:expr, $i:expr) => { $v[$i + 1] = 1 };
    ($place:expr) => { //+
        *$place = 1 //+
    }; //+
}

command_group! {
    pub fn mark(v: &mut [u32]) {
        //- parallel_for(v.len() - 1, |i| set!(v, i));
        parallel_for(1..v.len(), |i| set!(&mut v[i])); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::zeroed(3);
    queue.submit(mark(&mut v))?;
    assert_eq!(v.read()?, [0, 1, 1]);
});
