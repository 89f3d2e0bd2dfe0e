//! Resubmitting a cached group allocates nothing. This has a process to itself, to count in.

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use warpweft::{Buffer, Device, Queue, Result};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        pub fn centre(y: &mut [f32], x: &[f32], weight: f32) -> f32 {
            let mean = sum(x.len(), |i| x[i]) / x.len() as f32;
            parallel_for(y.len(), |i| y[i] += weight * (x[i] - mean));
            mean
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn resubmitting_to_a_gpu_allocates_nothing() -> Result<()> {
    let queue = Queue::on(&Device::gpu()?)?;
    let (mut y, inputs) =
        (Buffer::zeroed(1000), [1.0, 2.0].map(|value| Buffer::from(vec![value; 1000])));
    let mut allocations = || {
        let region = Region::new(ALLOCATOR);
        for call in 0..200 {
            let event = queue.submit(kernels::centre(&mut y, &inputs[call % 2], call as f32))?;
            if call % 4 == 3 {
                assert_eq!(event.wait()?, 2.0);
            }
        }
        Result::<_>::Ok(region.change().allocations + region.change().reallocations)
    };
    // The pools grow whenever more is in flight than ever before, which depends on timing.
    let counts = [(); 8].map(|()| allocations());
    assert!(counts.contains(&Ok(0)), "{counts:?}");
    Ok(())
}
