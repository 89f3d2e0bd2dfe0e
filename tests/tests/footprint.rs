//! How much memory temporaries and cached graphs take. One test, since the count is the device's.

use warpweft::{Buffer, Command, Plan, Queue, Result};
use warpweft_tests::{is_gpu, on_both_devices};

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        /// Five temporaries, of which two are alive at a time.
        pub fn relay(v: &mut [u64]) {
            let n = v.len();
            let (mut a, mut b, mut c) = (temp::<u64>(n), temp::<u64>(n), temp::<u64>(n));
            let (mut d, mut e) = (temp::<u64>(n), temp::<u64>(n));
            parallel_for(n, |i| a[i] = v[n - 1 - i] + 1);
            parallel_for(n, |i| b[i] = a[n - 1 - i] + 1);
            parallel_for(n, |i| c[i] = b[n - 1 - i] + 1);
            parallel_for(n, |i| d[i] = c[n - 1 - i] + 1);
            parallel_for(n, |i| e[i] = d[n - 1 - i] + 1);
            parallel_for(n, |i| v[i] = e[n - 1 - i] + 1);
        }

        pub fn relays(v: &mut [u64]) {
            run(relay(v));
            run(relay(v));
            run(relay(v));
        }
    }
}

fn memory_is_shared_and_bounded(queue: &Queue) -> Result<()> {
    static ALONE: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let (_alone, device, n) = (ALONE.lock(), queue.device(), 1 << 20);
    let plan = is_gpu(queue).then_some(Plan::Graph);
    let mut v: Buffer<u64> = (0..n).collect();
    queue.submit(Command::prefetch(&v))?.wait()?;
    let before = device.memory_in_use();
    let taken = || (device.memory_in_use() - before) as f64 / (8 * n) as f64;

    queue.submit(kernels::relay(&mut v).plan(plan))?.wait()?;
    queue.submit(kernels::relays(&mut v).plan(plan))?.wait()?;
    assert!((2.0..2.1).contains(&taken()), "{} buffers' worth", taken());
    assert!(v.read()?.iter().copied().eq(24..n + 24));

    let mut most = [0; 2];
    for (half, lens) in [1..600, 600..1200].into_iter().enumerate() {
        for len in lens {
            queue.submit(kernels::relay(&mut Buffer::zeroed(len)))?.wait()?;
            most[half] = most[half].max(device.memory_in_use());
        }
    }
    assert!(most[1] <= most[0] + 50_000, "{most:?}");
    device.trim();
    assert_eq!(device.memory_in_use(), before);
    Ok(())
}

on_both_devices!(memory_is_shared_and_bounded);
