//! A panic in each kind of step, in the middle of a loop, under each plan. One test, since it
//! watches the device's count of memory.

use warpweft::{Buffer, Command, Error, Queue, Result};
use warpweft_tests::{each_plan, on_both_devices, panic_of};

/// Each group adds one to `x` in each trip, unless item `victim` panics in trip 2.
mod kernels {
    use warpweft::prelude::*;

    pub fn one(i: usize, victim: usize, trip: u32) -> u32 {
        assert!(i != victim || trip != 2, "the victim");
        1
    }

    command_group! {
        pub fn in_an_element(x: &mut [u32], victim: usize, trips: u32) {
            for trip in 0..trips {
                parallel_for(x.len(), |i| x[i] += one(i, victim, trip));
            }
        }

        pub fn in_a_gather(x: &mut [u32], victim: usize, trips: u32) {
            let (n, mut next) = (x.len(), temp::<u32>(x.len()));
            for trip in 0..trips {
                parallel_for(n, |i| next[i] = x[n - 1 - i] + one(i, victim, trip));
                swap(x, next);
            }
        }

        pub fn in_a_reduction(x: &mut [u32], victim: usize, trips: u32) {
            let (n, mut trip) = (x.len(), 0);
            while trip < trips {
                let step = sum(n, |i| one(i, victim, trip)) / n as u32;
                parallel_for(n, |i| x[i] += step);
                trip += step;
            }
        }

        pub fn in_a_scan(x: &mut [u32], victim: usize, trips: u32) {
            let (n, mut before) = (x.len(), temp::<u32>(x.len()));
            for trip in 0..trips {
                scan(n, before, |i| one(i, victim, trip));
                parallel_for(n, |i| x[i] += before[i] + 1 - i as u32);
            }
        }

        pub fn in_a_compaction(x: &mut [u32], victim: usize, trips: u32) {
            let (n, mut kept) = (x.len(), temp::<u32>(x.len()));
            for trip in 0..trips {
                let count = compact(n, kept, |i| Some(one(i, victim, trip)));
                parallel_for(count, |i| x[i] += kept[i]);
            }
        }

        pub fn in_a_scatter(x: &mut [u32], victim: usize, trips: u32) {
            let n = x.len();
            for trip in 0..trips {
                parallel_for(n, |i| atomic(x)[n - 1 - i].add(one(i, victim, trip)));
            }
        }

        pub fn in_a_warp(x: &mut [u32], victim: usize, trips: u32) {
            for trip in 0..trips {
                teams(x.len(), 8, |i, team| x[i] += team.max(0..8, |k| if k == 5 { one(i, victim, trip) } else { 0 }));
            }
        }

        pub fn in_a_block(x: &mut [u32], victim: usize, trips: u32) {
            for trip in 0..trips {
                teams(x.len(), 64, |i, team| {
                    let ones = team.shared::<u32>(64, |k| if k == 40 { one(i, victim, trip) } else { 0 });
                    x[i] += team.sum(0..64, |k| ones[63 - k]);
                });
            }
        }

        pub fn in_a_task(x: &mut [u32], victim: usize, trips: u32) {
            let n = x.len();
            for trip in 0..trips {
                let step = single_task(|| one(x[0] as usize % 2 + n - 1, victim, trip));
                parallel_for(n, |i| x[i] += step);
            }
        }

        pub fn on_the_host(x: &mut [u32], victim: usize, trips: u32) {
            let n = x.len();
            for trip in 0..trips {
                let step = host_task(|| -> u32 { one(n - 1, victim, trip) });
                parallel_for(n, |i| x[i] += step);
            }
        }

        pub fn in_a_role(x: &mut [u32], victim: usize, trips: u32) {
            let (n, mut got) = (x.len(), temp::<u32>(3));
            for trip in 0..trips {
                let mut line = temp::<u32>(1);
                concurrent(
                    role(|| signals(line).set(0, one(n - 1, victim, trip))),
                    roles(3, |i| got[i] = signals(line).wait(0, 1)),
                );
                parallel_for(n, |i| x[i] += got[2]);
            }
        }

        pub fn in_a_call(x: &mut [u32], victim: usize, trips: u32) {
            run(in_a_reduction(x, usize::MAX, 1));
            run(in_a_gather(x, victim, trips - 1));
        }
    }
}

type Group = for<'a> fn(&'a mut Buffer<u32>, usize, u32) -> Command<'a>;

/// Each with whether its panic has a work-item.
const GROUPS: [(Group, bool); 12] = [
    (kernels::in_an_element, true),
    (kernels::in_a_gather, true),
    (kernels::in_a_reduction, true),
    (kernels::in_a_scan, true),
    (kernels::in_a_compaction, true),
    (kernels::in_a_scatter, true),
    (kernels::in_a_warp, true),
    (kernels::in_a_block, true),
    (kernels::in_a_task, false),
    (kernels::on_the_host, false),
    (kernels::in_a_role, false),
    (kernels::in_a_call, true),
];

on_both_devices!(every_panic_is_an_error_and_nothing_more);

/// The group fails, and then works on the same buffer.
fn fail_and_recover(
    queue: &Queue,
    group: Group,
    n: usize,
    trips: u32,
    plan: Option<warpweft::Plan>,
) -> Result<Option<usize>> {
    let mut x = Buffer::zeroed(n);
    let panic = panic_of(queue.submit(group(&mut x, n - 1, trips).plan(plan))?.wait())?;
    assert_eq!((panic.file.as_str(), panic.message.as_str()), (file!(), "the victim"));
    assert!(matches!(x.read(), Err(Error::Poisoned(_))), "{panic}");
    x.overwrite()?;
    queue.submit(group(&mut x, usize::MAX, trips).plan(plan))?;
    assert!(x.read()?.iter().all(|x| *x == trips), "after {panic}");
    Ok(panic.item)
}

fn every_panic_is_an_error_and_nothing_more(queue: &Queue) -> Result<()> {
    static ALONE: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let (_alone, device, mut bystander) = (ALONE.lock(), queue.device(), Buffer::zeroed(1000));
    queue.submit(kernels::in_an_element(&mut bystander, usize::MAX, 7))?.wait()?;
    device.trim();
    let before = device.memory_in_use();
    let large = if warpweft_tests::is_gpu(queue) { 100_000 } else { 3000 };
    for (group, has_item) in GROUPS {
        // Many trips make a WHILE node, and many items several blocks.
        for (n, trips) in [(100, 4), (100, 70), (large, 4)] {
            each_plan(queue, |plan| {
                let item = fail_and_recover(queue, group, n, trips, Some(plan))?;
                assert!(!has_item || item == Some(n - 1), "{item:?} of {n}");
                Ok(())
            })?;
        }
    }
    for (group, _) in GROUPS.into_iter().cycle().take(1000) {
        panic_of(queue.submit(group(&mut Buffer::zeroed(100), 99, 4))?.wait())?;
    }
    GROUPS
        .into_iter()
        .try_for_each(|(group, _)| fail_and_recover(queue, group, 100, 4, None).map(drop))?;
    device.trim();
    assert_eq!(device.memory_in_use(), before);
    assert_eq!(bystander.read()?, [7; 1000]);
    Ok(())
}
