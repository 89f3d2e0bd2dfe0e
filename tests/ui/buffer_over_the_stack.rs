//! A submission may outlive the function, and would go on writing to its stack.

use warpweft::prelude::*;

command_group! {
    pub fn set(v: &mut [u32]) {
        fill(v, 1);
    }
}

#[cfg(test)]
check!(|queue| {
    //- let mut elements = [0; 2];
    //- let mut v = Buffer::over(&mut elements);
    let mut v = Buffer::over([0; 2]); //+
    queue.submit(set(&mut v))?;
    assert_eq!(v.read()?, [1; 2]);
});
