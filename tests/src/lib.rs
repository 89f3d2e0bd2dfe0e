//! What the integration tests share.

pub mod library;
pub mod programs;

use std::fmt::Debug;

use warpweft::{DeviceKind, Error, Instantiated, Panic, Plan, Queue, Result};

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

/// The panic that a submission was expected to end in. Any other error is passed on.
pub fn panic_of<R: Debug>(outcome: Result<R>) -> Result<Panic> {
    match outcome {
        Err(Error::Panic(panic)) => Ok(panic),
        Err(other) => Err(other),
        Ok(result) => panic!("expected a panic, got {result:?}"),
    }
}

/// A number with no pattern, for each index.
pub fn noise(index: usize) -> u32 {
    let mixed = (index as u32).wrapping_add(1).wrapping_mul(0x9e37_79b1);
    (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 8
}

/// The PTX that a group has for sm_90.
pub fn ptx_of<Group: Instantiated<Site>, Site>() -> &'static str {
    Group::group().image.as_ref().unwrap().code.sm_90
}
