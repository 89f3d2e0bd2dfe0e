// A GPU would have no code for this type.

use warpweft::prelude::*;

command_group! {
    fn clear<T: Real>(v: &mut [T]) {
        fill(v, T::from_f64(0.0));
    }
}

instantiate!(clear<f32>);

fn main() {
    let _ = clear(&mut warpweft::Buffer::<f64>::zeroed(1));
}
