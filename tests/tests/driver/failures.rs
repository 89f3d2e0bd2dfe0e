//! A failure at each driver call in turn.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use warpweft::__private::{Interception, intercept};
use warpweft::{Buffer, Device, Error, Queue, Result};
use warpweft_tests::programs::in_own_process;

use crate::kernels;
use crate::scenario::{self, LEN};

/// Calls that make something, and the call that releases it.
const OWNERSHIP: [(&[&str], &str); 9] = [
    (&["cuMemAllocAsync"], "cuMemFreeAsync"),
    (&["cuMemHostAlloc"], "cuMemFreeHost"),
    (&["cuMemAllocManaged"], "cuMemFree_v2"),
    (&["cuStreamCreate"], "cuStreamDestroy_v2"),
    (&["cuEventCreate"], "cuEventDestroy_v2"),
    (&["cuGraphCreate", "cuStreamEndCapture"], "cuGraphDestroy"),
    (&["cuGraphInstantiateWithFlags"], "cuGraphExecDestroy"),
    (&["cuModuleLoadDataEx", "cuModuleLoadData"], "cuModuleUnload"),
    (&["cuGreenCtxCreate"], "cuGreenCtxDestroy"),
];
/// Like releases, these fail only when nothing is left to wait for, so here they do their work too.
const WAITS: [&str; 4] =
    ["cuStreamSynchronize", "cuEventSynchronize", "cuStreamEndCapture", "cuCtxSetCurrent"];

struct Driver {
    /// How often each call has been made.
    made: BTreeMap<&'static str, i64>,
    /// The call that is to fail, after how many more of its kind, and whether for lack of memory.
    doomed: Option<(&'static str, i64, bool)>,
}

static DRIVER: Mutex<Driver> = Mutex::new(Driver { made: BTreeMap::new(), doomed: None });

fn hook(name: &'static str) -> Interception {
    let Driver { made, doomed } = &mut *DRIVER.lock().unwrap();
    let failure =
        doomed.take_if(|(call, left, _)| *call == name && std::mem::replace(left, *left - 1) == 0);
    let interception = match failure {
        None => Interception::Pass,
        Some(_)
            if WAITS.contains(&name) || OWNERSHIP.iter().any(|(_, release)| *release == name) =>
        {
            Interception::Disown
        }
        Some((.., true)) => return Interception::Exhaust,
        Some((.., false)) => return Interception::Refuse,
    };
    *made.entry(name).or_default() += 1;
    interception
}

fn made() -> BTreeMap<&'static str, i64> {
    DRIVER.lock().unwrap().made.clone()
}

/// How many of each kind of thing the driver holds.
fn held() -> [i64; OWNERSHIP.len()] {
    let made = made();
    let count = |name: &&str| made.get(name).copied().unwrap_or_default();
    OWNERSHIP.map(|(makers, release)| makers.iter().map(count).sum::<i64>() - count(&release))
}

/// Runs `attempt` with a failure at each of the first `most` calls of each kind that it makes, and
/// `afterwards` after each. Gives the number of errors.
fn fail_each_call(
    most: i64,
    mut attempt: impl FnMut() -> Result<()>,
    mut afterwards: impl FnMut() -> Result<()>,
) -> Result<usize> {
    let before = made();
    attempt().and_then(|()| afterwards())?;
    let mut errors = 0;
    for (call, count) in made() {
        let count = most.min(count - before.get(call).unwrap_or(&0));
        let kinds: &[bool] = if call.contains("Alloc") { &[false, true] } else { &[false] };
        for (number, exhausts) in
            (0..count).flat_map(|number| kinds.iter().map(move |kind| (number, *kind)))
        {
            eprintln!("{call}, number {number}");
            DRIVER.lock().unwrap().doomed = Some((call, number, exhausts));
            let outcome = attempt();
            DRIVER.lock().unwrap().doomed = None;
            if let Err(error) = outcome {
                let text = error.to_string();
                assert!(
                    text.contains(call) || exhausts && text.contains("cannot allocate"),
                    "{text}"
                );
                assert!(!matches!(error, Error::Lost(_)), "{text}");
                errors += 1;
            }
            afterwards()?;
        }
    }
    Ok(errors)
}

/// Some things are released by other threads.
fn assert_held_returns_to(before: [i64; OWNERSHIP.len()], device: &Device) {
    device.trim();
    let started = Instant::now();
    while held() != before && started.elapsed() < Duration::from_secs(10) {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(held(), before, "of {OWNERSHIP:?}");
}

#[test]
#[ignore = "needs a GPU"]
fn while_a_gpu_works() {
    in_own_process("failures::while_a_gpu_works", "export WARPWEFT_LOG=off", || {
        intercept(hook);
        let (device, mut only_there) = (Device::gpu()?, Buffer::zeroed(LEN));
        let (queue, ones) =
            (Queue::on(&device)?, std::cell::RefCell::new(Buffer::from(vec![1; LEN])));
        scenario::run(&queue, &ones.borrow())?;
        queue.submit(kernels::add(&mut only_there, &ones.borrow()))?.wait()?;
        device.trim();
        std::thread::sleep(Duration::from_millis(200));
        let (before, bytes) = (held(), device.memory_in_use());
        let only_there = std::cell::RefCell::new(only_there);
        let attempt = || {
            // One must move to the GPU and the other from it.
            *ones.borrow_mut() = vec![1; LEN].into();
            assert_eq!(only_there.borrow().read()?, [1; LEN]);
            scenario::run(&queue, &ones.borrow())
        };
        let afterwards = || {
            _ = queue.wait();
            assert_eq!(only_there.borrow().read()?, [1; LEN]);
            scenario::run(&queue, &ones.borrow())?;
            queue
                .submit(kernels::add(&mut only_there.borrow_mut(), &Buffer::zeroed(LEN)))?
                .wait()?;
            device.trim();
            Ok(())
        };
        let errors = fail_each_call(40, attempt, afterwards)?;
        assert!(errors > 100, "{errors}");
        assert_held_returns_to(before, &device);
        assert_eq!(device.memory_in_use(), bytes);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn while_a_gpu_starts() {
    in_own_process("failures::while_a_gpu_starts", "export WARPWEFT_LOG=off", || {
        intercept(hook);
        let (device, part) = (Device::gpu()?, std::cell::RefCell::new(None));
        Queue::on(&device)?;
        device.trim();
        let before = held();
        let work = |part: &Device| {
            let mut out = Buffer::zeroed(2);
            Queue::on(part)?.submit(kernels::meet(&mut out))?;
            assert_eq!(out.read()?, [7; 2]);
            Ok(())
        };
        let attempt = || work(part.borrow_mut().insert(device.partition(2)?.remove(0)));
        // A device that failed to start can be tried again.
        let errors = fail_each_call(2, attempt, || part.take().map_or(Ok(()), |part| work(&part)))?;
        assert!(errors > 20, "{errors}");
        assert_held_returns_to(before, &device);
        Ok(())
    });
}
