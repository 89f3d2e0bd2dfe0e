//! Alone in its program, since no later test could use the GPU.

use warpweft::{Buffer, Device, Error, Queue};

mod kernels {
    use warpweft::prelude::*;

    #[kernel]
    #[expect(unsafe_code, reason = "safe code cannot lose a context")]
    pub fn trap(_own: &mut u32) {
        // SAFETY: touches no memory.
        unsafe { warpweft::ptx!(("trap;") else {}) }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_lost_gpu_is_an_error_and_not_a_hang() {
    let (queue, mut x) = (Queue::on(&Device::gpu().unwrap()).unwrap(), Buffer::zeroed(1));
    let lost = queue.submit(kernels::trap::over(1, &mut x)).unwrap().wait();
    assert!(matches!(lost, Err(Error::System { call: "the GPU", .. })), "{lost:?}");
    assert!(x.read().is_err());
}
