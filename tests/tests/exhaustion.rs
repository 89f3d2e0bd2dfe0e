//! Running out of memory. Alone in its program, since it fills the GPU.

use warpweft::{Buffer, Device, Error, Memory, Queue, Result};
use warpweft_tests::programs::in_own_process;

const GIB: usize = 1 << 30;

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        pub fn reverse(x: &mut [u8], room: usize) {
            let (n, mut copy_of_x) = (x.len(), temp::<u8>(room));
            parallel_for(n, |i| copy_of_x[i] = x[i]);
            parallel_for(n, |i| x[i] = copy_of_x[n - 1 - i]);
        }
    }
}

#[test]
fn on_the_host() {
    in_own_process("on_the_host", "ulimit -v 12000000", || exhaust(&Device::cpu()?, "host"));
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu() {
    exhaust(&Device::gpu().unwrap(), "GPU").unwrap();
}

fn exhaust(device: &Device, short: &str) -> Result<()> {
    let (queue, mut x) = (Queue::on(device)?, Buffer::from(vec![1, 2, 3]));
    let is_refusal =
        |error: &Error| matches!(error, Error::OutOfMemory { place, .. } if *place == short);
    queue.submit(kernels::reverse(&mut x, 3))?.wait()?;
    device.trim();
    let (before, mut hoard) = (device.memory_in_use(), Vec::new());
    let refusal = loop {
        match Buffer::<u8>::allocate(device, Memory::Device, GIB) {
            Ok(buffer) => hoard.push(buffer),
            Err(error) => break error,
        }
    };
    assert!(is_refusal(&refusal) && hoard.len() > 2, "{refusal} after {}", hoard.len());
    for refusal in [
        queue.submit(kernels::reverse(&mut x, 2 * GIB)).unwrap_err(),
        queue.submit(kernels::reverse(&mut Buffer::zeroed(2 * GIB), 2 * GIB)).unwrap_err(),
    ] {
        assert!(is_refusal(&refusal), "{refusal}");
    }
    hoard.clear();
    assert_eq!(x.read()?, [3, 2, 1]);
    Buffer::<u8>::allocate(device, Memory::Device, 2 * GIB)?;
    queue.submit(kernels::reverse(&mut x, 3))?;
    assert_eq!(x.read()?, [1, 2, 3]);
    device.trim();
    assert_eq!(device.memory_in_use(), before);
    Ok(())
}
