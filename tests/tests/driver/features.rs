//! Features that are masked, as on an older GPU or driver.

use std::collections::BTreeSet;
use std::sync::Mutex;

use warpweft::__private::{Interception, intercept};
use warpweft::{Buffer, Device, Error, Plan, Queue, Result};
use warpweft_tests::programs::in_own_process;
use warpweft_tests::{RESIDENT_PLANS, each_plan, plans_that_run, simulated_queue};

use crate::kernels;
use crate::scenario::{self, LEN};

/// Each feature, the plans that need it, and the calls that only it may make.
const FEATURES: [(&str, &[Plan], &[&str]); 6] = [
    ("sm_90", &[Plan::Overlapped], &["cuGraphAddDependencies_v2"]),
    ("programmatic", &[Plan::Overlapped], &["cuGraphAddDependencies_v2"]),
    ("long_launches", &RESIDENT_PLANS, &["cuGraphConditionalHandleCreate"]),
    ("conditional", &[], &["cuGraphConditionalHandleCreate", "cuGraphAddNode_v2"]),
    ("cooperative", &[Plan::Resident, Plan::Streaming], &["cuGraphKernelNodeSetAttribute"]),
    ("partitions", &[], &["cuDeviceGetDevResource", "cuGreenCtxCreate"]),
];

static CALLED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_works_without_each_and_without_all() {
    let names = FEATURES.map(|feature| feature.0);
    for masked in names.into_iter().chain([names.join(", ").as_str()]) {
        let setup = format!("export WARPWEFT_WITHOUT='{masked}'");
        if in_own_process("features::a_gpu_works_without_each_and_without_all", &setup, work)
            .is_none()
        {
            break;
        }
    }
}

#[test]
#[ignore = "needs the simulator"]
fn a_simulated_watchdog_sees_no_loop_in_one_launch() {
    let name = "features::a_simulated_watchdog_sees_no_loop_in_one_launch";
    in_own_process(name, "export WARPWEFT_SIMULATED_WATCHDOG=1", || {
        intercept(|name| (CALLED.lock().unwrap().insert(name), Interception::Pass).1);
        let queue = simulated_queue();
        let ran = plans_that_run(&queue, |plan| {
            let mut x = Buffer::zeroed(20);
            queue.submit(kernels::climb(&mut x, 250).plan(plan))?;
            assert_eq!(x.read()?, [300; 20]);
            Ok(())
        })?;
        assert!(!ran.iter().any(|plan| RESIDENT_PLANS.contains(plan)), "{ran:?}");
        assert!(!CALLED.lock().unwrap().contains("cuGraphConditionalHandleCreate"));
        Ok(())
    });
}

fn work() -> Result<()> {
    intercept(|name| (CALLED.lock().unwrap().insert(name), Interception::Pass).1);
    let (masked, queue) = (std::env::var("WARPWEFT_WITHOUT").unwrap(), Queue::on(&Device::gpu()?)?);
    let is_refusal = |error: Error| matches!(error, Error::Unsupported(text) if text.to_string().contains(": no "));
    assert!(!queue.device().properties().lacks.is_empty());
    scenario::run(&queue, &vec![1; LEN].into())?;
    each_plan(&queue, |plan| {
        let mut x = Buffer::zeroed(200);
        queue.submit(kernels::climb(&mut x, 250).plan(plan))?;
        assert_eq!(x.read()?, [300; 200]);
        Ok(())
    })?;
    assert_eq!(queue.device().partition(2).is_err_and(is_refusal), masked.contains("partitions"));
    let met = queue.submit(kernels::meet(&mut Buffer::zeroed(2)));
    assert_eq!(met.is_err_and(is_refusal), masked.contains("cooperative"));
    for (_, plans, calls) in FEATURES.into_iter().filter(|(name, ..)| masked.contains(name)) {
        for plan in plans {
            let forced = queue.submit(kernels::climb(&mut Buffer::zeroed(LEN), 1).plan(*plan));
            assert!(forced.is_err_and(is_refusal), "{plan}");
        }
        assert!(calls.iter().all(|call| !CALLED.lock().unwrap().contains(call)), "{calls:?}");
    }
    queue.wait()
}

#[test]
fn an_unknown_feature_is_refused() {
    in_own_process(
        "features::an_unknown_feature_is_refused",
        "export WARPWEFT_WITHOUT=sm_90,graphs",
        || {
            let error = Device::all().unwrap_err().to_string();
            assert!(error.contains("graphs") && error.contains("`conditional`"), "{error}");
            Ok(())
        },
    );
}
