//! One item may read its neighbour before or after that neighbour has been overwritten.

use warpweft::prelude::*;

command_group! {
    pub fn smooth(v: &mut [f64]) {
        let n = v.len();
        //- parallel_for(1..n - 1, |i| v[i] = 0.5 * (v[i - 1] + v[i + 1]));
        let mut next = temp::<f64>(n); //+
        parallel_for(1..n - 1, |i| next[i] = 0.5 * (v[i - 1] + v[i + 1])); //+
        parallel_for(1..n - 1, |i| v[i] = next[i]); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![2.0, 0.0, 4.0, 8.0]);
    queue.submit(smooth(&mut v))?;
    assert_eq!(v.read()?, [2.0, 3.0, 4.0, 8.0]);
});
