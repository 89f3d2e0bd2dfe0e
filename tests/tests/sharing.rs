//! Memory shared with `cudarc` and `ndarray`.

use std::time::Duration;

use ndarray::{Array, array};
use warpweft::cudarc::driver::{CudaContext, DevicePtr};
use warpweft::{Buffer, Device, Error, Queue, Result};
use warpweft_tests::on_both_devices;

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        pub fn slowly_add(v: &mut [u32], added: u32, microseconds: u64) {
            single_task(|| {
                let end = warpweft::clock() + core::time::Duration::from_micros(microseconds);
                while warpweft::clock() < end {}
                v[0] += 0;
            });
            parallel_for(v.len(), |i| v[i] += added);
        }

        pub fn add_rows(u: &mut Grid2<u32>) {
            parallel_for(u.shape(), |[y, x]| u[[y, x]] += 10 * y as u32);
        }
    }
}

/// Large enough that a copy is still running when the next call is made.
const LEN: usize = 1 << 26;
const PAUSE: u64 = Duration::from_millis(20).as_micros() as u64;

#[test]
#[ignore = "needs a GPU"]
fn memory_passes_both_ways_in_order_on_a_gpu() -> Result<(), Box<dyn std::error::Error>> {
    let (queue, context) = (Queue::on(&Device::gpu()?)?, CudaContext::new(0)?);
    let (stream, other) = (context.new_stream()?, context.new_stream()?);
    let (ones, mut slice) = (stream.clone_htod(&vec![1u32; LEN])?, stream.alloc_zeros::<u32>(LEN)?);
    let address = slice.device_ptr(&stream).0;
    (0..50).try_for_each(|_| other.memcpy_dtod(&ones, &mut slice))?;

    let mut v = Buffer::try_from(slice).map_err(|(error, _)| error)?;
    queue.submit(kernels::slowly_add(&mut v, 2, PAUSE))?;
    let mut copy = stream.alloc_zeros::<u32>(LEN)?;
    v.read_cuda(&stream, |view| {
        assert_eq!(view.device_ptr(&stream).0, address);
        (0..50).try_for_each(|_| other.memcpy_dtod(&view, &mut copy))
    })??;
    queue.submit(kernels::slowly_add(&mut v, 4, 0))?;
    assert!(stream.clone_dtoh(&copy)? == vec![3; LEN] && v.read()? == vec![7; LEN]);

    let mut own = Buffer::from(vec![9u32; LEN]);
    own.write_cuda(&stream, |mut view| {
        (0..50).try_for_each(|_| other.memcpy_dtod(&ones, &mut view))
    })??;
    queue.submit(kernels::slowly_add(&mut own, 1, 0))?;
    assert!(own.read()? == vec![2; LEN]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn another_context_is_refused_on_a_gpu() -> Result<(), Box<dyn std::error::Error>> {
    let stream = CudaContext::new_non_primary(0, 0)?.default_stream();
    let (error, slice) = Buffer::try_from(stream.clone_htod(&[5u32])?).unwrap_err();
    assert!(matches!(error, Error::Unsupported(_)), "{error}");
    assert_eq!(stream.clone_dtoh(&slice)?, [5]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_callers_context_stays_current_on_a_gpu() -> Result<(), Box<dyn std::error::Error>> {
    let own = CudaContext::new_non_primary(0, 0)?;
    own.bind_to_thread()?;
    let (queue, mut v) = (Queue::on(&Device::gpu()?)?, Buffer::from(vec![1]));
    queue.submit(kernels::slowly_add(&mut v, 2, 0))?.wait()?;
    assert_eq!(v.read()?, [3]);
    drop((queue, v));
    assert_eq!(warpweft::cudarc::driver::result::ctx::get_current()?, Some(own.cu_ctx()));
    Ok(())
}

fn arrays_become_buffers_and_back(queue: &Queue) -> Result<()> {
    let rows = array![[1, 2, 3], [4, 5, 6]];
    let (address, transposed) = (rows.as_ptr(), rows.clone().reversed_axes());
    let (mut u, mut copied) = (Buffer::<u32, _>::from(rows), Buffer::<u32, _>::from(transposed));
    u.write_array()?[[0, 1]] = 0;
    queue.submit(kernels::add_rows(&mut u))?;
    queue.submit(kernels::add_rows(&mut copied))?;
    assert_eq!(u.read_array()?, array![[1, 0, 3], [14, 15, 16]]);
    assert_eq!(u.read()?.as_ptr(), address);
    assert_eq!(copied.read_array()?, array![[1, 4], [12, 15], [23, 26]]);
    assert_eq!(Buffer::<u8, _>::from(Array::zeros([2, 0, 4])).shape(), [2, 0, 4]);
    Ok(())
}

on_both_devices!(arrays_become_buffers_and_back);
