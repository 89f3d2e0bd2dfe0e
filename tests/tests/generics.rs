//! Groups and kernels over types and constants, from this crate and from another.

use warpweft::{Buffer, Queue, Result};
use warpweft_library::{axpy, chunk_sums};
use warpweft_tests::{each_plan, on_both_devices};

mod kernels {
    use warpweft::prelude::*;
    use warpweft_library::{axpy, chunk_sums};

    command_group! {
        pub fn rotate<T: Element, const BY: usize>(v: &mut [T], times: u32) {
            let n = v.len();
            for _ in 0..times {
                let mut next = temp::<T>(n);
                parallel_for(n, |i| next[i] = v[(i + BY) % n]);
                copy(next, v);
            }
        }

        pub fn norm_after_axpy<T: Real>(y: &mut [T], a: T, x: &[T]) -> T {
            parallel_for(y.len(), |i| axpy(&mut y[i], a, &x[i]));
            sum(y.len(), |i| y[i] * y[i]).sqrt()
        }
    }

    instantiate!(rotate<u8, 1>, rotate<[f64; 3], 5>, norm_after_axpy<f32>, norm_after_axpy<f64>);
    instantiate!(axpy<f32>, chunk_sums<u32, 4>, chunk_sums<f64, 64>);
}

on_both_devices!(each_instance_has_its_own_code, another_crates_groups_run);

fn each_instance_has_its_own_code(queue: &Queue) -> Result<()> {
    each_plan(queue, |plan| {
        let mut bytes = Buffer::from_fn(200, |i| i as u8);
        let mut points = Buffer::from_fn(200, |i| [i as f64; 3]);
        queue.submit(kernels::rotate::<_, 1, _>(&mut bytes, 3).plan(plan))?;
        queue.submit(kernels::rotate::<_, 5, _>(&mut points, 3).plan(plan))?;
        assert_eq!((bytes.read()?[199], points.read()?[199]), (2, [14.0; 3]));
        Ok(())
    })?;
    let (mut narrow, mut wide) = (Buffer::from(vec![1f32, 0.0]), Buffer::from(vec![1f64, 0.0]));
    let narrow =
        queue.submit(kernels::norm_after_axpy(&mut narrow, 2.0, &vec![1.0, 2.0].into()))?;
    let wide = queue.submit(kernels::norm_after_axpy(&mut wide, 2.0, &vec![2.0, 6.0].into()))?;
    assert_eq!((narrow.wait()?, wide.wait()?), (5.0, 13.0));
    Ok(())
}

fn another_crates_groups_run(queue: &Queue) -> Result<()> {
    let mut y = Buffer::from(vec![1f32, 2.0]);
    queue.submit(axpy::over(2, &mut y, 10.0, &vec![3.0, 4.0].into()))?;
    assert_eq!(y.read()?, [31.0, 42.0]);
    let (mut integers, mut floats) = (Buffer::zeroed(3), Buffer::zeroed(2));
    queue.submit(chunk_sums::<_, 4, _>(&(0..10u32).collect(), &mut integers))?;
    queue.submit(chunk_sums::<_, 64, _>(&vec![0.5f64; 70].into(), &mut floats))?;
    assert_eq!((integers.read()?, floats.read()?), (&[6, 22, 17][..], &[32.0, 3.0][..]));
    Ok(())
}
