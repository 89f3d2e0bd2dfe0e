//! A `Vec` holds a host pointer, which means nothing on a GPU.

use warpweft::prelude::*;

command_group! {
    //- pub fn scale(v: &mut [f64], weights: Vec<f64>) {
    pub fn scale(v: &mut [f64], weights: &[f64]) { //+
        parallel_for(v.len(), |i| v[i] *= weights[i]);
    }
}

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1.0, 2.0]);
    queue.submit(scale(&mut v, &vec![3.0, 4.0].into()))?;
    assert_eq!(v.read()?, [3.0, 8.0]);
});
