//! `%` on floats, in each form that LLVM gives it.

use warpweft::{Buffer, Queue, Result};
use warpweft_tests::on_all_devices;

mod kernels {
    use warpweft::prelude::*;

    pub const FORMS: usize = 14;

    macro_rules! forms {
        ($name:ident, $float:ident) => {
            #[inline(always)]
            pub fn $name(x: $float, y: $float) -> [f64; FORMS] {
                [
                    x % y,
                    -x % y,
                    x % -y,
                    -(x % y),
                    x.abs() % y.abs(),
                    x % 1.0,
                    x % 2.0,
                    x % 0.5,
                    x % -0.3,
                    1.0 % y,
                    x % y % 0.7,
                    // Neither this test nor this rounding is part of a `%`.
                    if y.is_infinite() { 7.0 } else { x % y },
                    if x.is_infinite() { y } else { x },
                    x - (x / y).trunc() * 2.0,
                ]
                .map(f64::from)
            }
        };
    }
    forms!(narrow, f32);
    forms!(wide, f64);

    command_group! {
        pub fn remainders(pairs: &[[f64; 2]], out: &mut [[[f64; FORMS]; 2]]) {
            parallel_for(pairs.len(), |i| {
                let [x, y] = pairs[i];
                out[i] = [narrow(x as f32, y as f32), wide(x, y)];
            });
        }
    }
}

on_all_devices!(each_form_is_exact);

fn each_form_is_exact(queue: &Queue) -> Result<()> {
    let sizes =
        [0.0, 1e-310, 1e-40, 0.1, 1.0, 5.5, 1e10 + 0.5, 3e38, 1e300, f64::INFINITY, f64::NAN];
    let values = || sizes.into_iter().flat_map(|size| [size, -size]);
    let pairs: Vec<_> = values().flat_map(|x| values().map(move |y| [x, y])).collect();
    let mut out = Buffer::zeroed(pairs.len());
    queue.submit(kernels::remainders(&pairs.clone().into(), &mut out))?;
    let bits = |value: f64| (!value.is_nan()).then_some(value.to_bits());
    for ([x, y], got) in pairs.into_iter().zip(out.read()?) {
        let right = [kernels::narrow(x as f32, y as f32), kernels::wide(x, y)];
        let [got, right] = [*got, right].map(|widths| widths.map(|forms| forms.map(bits)));
        assert_eq!(got, right, "{x} % {y}");
    }
    Ok(())
}
