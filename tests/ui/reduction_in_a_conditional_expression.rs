//! The reduction would run before the test that keeps it inside the buffer.

use warpweft::prelude::*;

command_group! {
    pub fn head(x: &[u32], n: usize) -> u32 {
        //- let total = if n <= x.len() { sum(n, |i| x[i]) } else { 0 };
        let mut total = 0; //+
        if n <= x.len() { //+
            total = sum(n, |i| x[i]); //+
        } //+
        total
    }
}

#[cfg(test)]
check!(|queue| {
    let x = Buffer::from(vec![1, 2, 3]);
    assert_eq!([queue.submit(head(&x, 2))?.wait()?, queue.submit(head(&x, 4))?.wait()?], [3, 0]);
});
