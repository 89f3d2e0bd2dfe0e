//! A GPU would have no code for this type.

use warpweft::prelude::*;

command_group! {
    pub fn clear<T: Real>(v: &mut [T]) {
        fill(v, T::from_f64(0.0));
    }
}

//- instantiate!(clear<f32>);
instantiate!(clear<f32>, clear<f64>); //+

#[cfg(test)]
check!(|queue| {
    let mut v = Buffer::from(vec![1f64]);
    //- queue.submit(clear(&mut v))?;
    queue.submit(clear::<f64, _>(&mut v))?; //+
    assert_eq!(v.read()?, [0.0]);
});
