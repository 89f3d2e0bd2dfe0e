//! What the integration tests share.

use warpweft::{DeviceKind, Error, Plan, Queue, Result};

/// Makes two tests of each `fn(&Queue) -> Result<()>`. The GPU's is ignored unless asked for, and
/// then fails if there is no GPU.
#[macro_export]
macro_rules! on_both_devices {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use warpweft::{Device, Queue};

            #[test]
            fn cpu() {
                super::$test(&Queue::on(&Device::cpu().unwrap()).unwrap()).unwrap();
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                super::$test(&Queue::on(&Device::gpu().unwrap()).unwrap()).unwrap();
            }
        }
    )*};
}

pub fn is_gpu(queue: &Queue) -> bool {
    queue.device().properties().kind == DeviceKind::Gpu
}

/// Runs `test` under each plan. Any may be refused but the device's plainest.
pub fn each_plan(queue: &Queue, mut test: impl FnMut(Plan) -> Result<()>) -> Result<()> {
    let plainest = if is_gpu(queue) { Plan::Graph } else { Plan::Serial };
    Plan::ALL.into_iter().try_for_each(|plan| match test(plan) {
        Err(Error::Unsupported(_)) if plan != plainest => Ok(()),
        outcome => outcome.inspect_err(|_| eprintln!("under plan {plan}")),
    })
}

/// Lengths around the edges of vectors, warps, blocks and each resident kernel.
pub const AWKWARD_LENGTHS: [usize; 10] = [0, 1, 7, 33, 257, 1025, 2049, 70_001, 140_003, 600_011];
