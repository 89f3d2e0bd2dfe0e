//! A GPU that is lost, in a process of its own.

use warpweft::{Buffer, Command, Device, Error, Memory, Queue, Result};
use warpweft_tests::programs::in_own_process;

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
fn whatever_needs_a_lost_gpu_gives_the_cause() {
    in_own_process("whatever_needs_a_lost_gpu_gives_the_cause", "", || {
        let (queue, mut x) = (Queue::on(&Device::gpu()?)?, Buffer::zeroed(1));
        let on_both = Buffer::from(vec![7]);
        queue.submit(Command::prefetch(&on_both))?.wait()?;
        let mut attempt = || queue.submit(kernels::trap::over(1, &mut x))?.wait();
        let lost = attempt().unwrap_err();
        assert!(
            matches!(&lost, Error::Lost(cause) if cause.to_string().contains("LAUNCH_FAILED")),
            "{lost:?}"
        );
        assert_eq!(attempt().unwrap_err(), lost);
        assert_eq!(x.read().unwrap_err(), lost);
        assert_eq!(Buffer::<u8>::allocate(queue.device(), Memory::Pinned, 1).unwrap_err(), lost);
        assert_eq!(on_both.read()?, [7]);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_lost_gpu_that_nobody_sees_is_logged_once() {
    let ignore_failures = || -> Result<()> {
        let (device, mut buffers) = (Device::gpu()?, Vec::new());
        for _ in 0..5 {
            buffers.push(Buffer::allocate(&device, Memory::Device, 1)?);
        }
        for mut x in buffers {
            if let Ok(event) = Queue::on(&device)?.submit(kernels::trap::over(1, &mut x)) {
                while !event.is_finished() {}
            }
        }
        Ok(())
    };
    if let Some(log) =
        in_own_process("a_lost_gpu_that_nobody_sees_is_logged_once", "", ignore_failures)
    {
        assert_eq!(log.matches("the GPU is lost").count(), 1, "{log}");
    }
}
