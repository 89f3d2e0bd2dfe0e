//! What the integration tests share.

pub mod library;
pub mod programs;

use std::fmt::Debug;

use warpweft::{Device, DeviceKind, Error, Instantiated, Panic, Plan, Queue, Result};

/// Makes two tests of each `fn(&Queue) -> Result<()>`. The GPU's is ignored unless asked for, and
/// then fails if there is no GPU.
#[macro_export]
macro_rules! on_both_devices {
    ($($test:ident),* $(,)?) => { $($crate::tests_of!($test, {});)* };
}

/// The same, with a third test for the simulated GPU, which is slow and runs nothing side by side.
#[macro_export]
macro_rules! on_all_devices {
    ($($test:ident),* $(,)?) => {$(
        $crate::tests_of!($test, {
            #[test]
            #[ignore = "needs the simulator"]
            fn simulated() {
                super::$test(&$crate::simulated_queue()).unwrap();
            }
        });
    )*};
}

#[doc(hidden)]
#[macro_export]
macro_rules! tests_of {
    ($test:ident, { $($more:item)? }) => {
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

            $($more)?
        }
    };
}

/// Fails unless `tests/simulator/` stands in for the driver.
pub fn simulated_queue() -> Queue {
    let queue = Queue::on(&Device::gpu().unwrap()).unwrap();
    assert!(is_simulated(&queue), "{} is not the simulator", queue.device());
    queue
}

pub fn is_gpu(queue: &Queue) -> bool {
    queue.device().properties().kind == DeviceKind::Gpu
}

pub fn is_simulated(queue: &Queue) -> bool {
    queue.device().properties().name == "Simulated GPU"
}

pub const RESIDENT_PLANS: [Plan; 3] = [Plan::Resident, Plan::Block, Plan::Streaming];

/// Runs `test` under each of the device's plans, and gives those that were not refused. Only the
/// ones that depend on the group may be.
pub fn plans_that_run(
    queue: &Queue,
    mut test: impl FnMut(Plan) -> Result<()>,
) -> Result<Vec<Plan>> {
    let lacks = |feature| queue.device().properties().lacks.iter().any(|it| it.contains(feature));
    let mut ran = Vec::new();
    for plan in Plan::ALL {
        let is_for_the_cpu = matches!(plan, Plan::Serial | Plan::Team | Plan::Adaptive);
        let may_be_refused = is_for_the_cpu == is_gpu(queue)
            || RESIDENT_PLANS.contains(&plan)
            || plan == Plan::Bundled
            || plan == Plan::Overlapped && lacks("programmatic");
        match test(plan) {
            Ok(()) => ran.push(plan),
            Err(Error::Unsupported(_)) if may_be_refused => {}
            Err(error) => return Err(error).inspect_err(|_| eprintln!("under plan {plan}")),
        }
    }
    Ok(ran)
}

/// Like [`plans_that_run`], for a test that does not mind which.
pub fn each_plan(queue: &Queue, test: impl FnMut(Plan) -> Result<()>) -> Result<()> {
    plans_that_run(queue, test).map(drop)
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
