//! The host would change the elements while the submission is reading them.

use warpweft::prelude::*;

command_group! {
    pub fn total(x: &[u32]) -> u32 {
        sum(x.len(), |i| x[i])
    }
}

#[cfg(test)]
check!(|queue| {
    let mut x = Buffer::from(vec![1, 2]);
    //- let elements = x.write()?;
    let event = queue.submit(total(&x))?;
    let elements = x.write()?; //+
    elements[0] = 9;
    assert_eq!(event.wait()?, 3);
});
