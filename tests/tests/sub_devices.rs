//! Parts of a device.

use std::collections::BTreeSet;

use warpweft::{Buffer, Device, Error, Plan, Queue, Result};
use warpweft_tests::{each_plan, on_both_devices};

mod kernels {
    use warpweft::prelude::*;

    #[kernel]
    pub fn locate(place: &mut u32) {
        *place = warpweft::multiprocessor();
    }

    command_group! {
        pub fn rotate(x: &mut [u32]) -> u32 {
            let (n, mut trips) = (x.len(), 0);
            while trips < 3 {
                let mut next = temp::<u32>(n);
                parallel_for(n, |i| next[i] = x[(i + 1) % n]);
                copy(next, x);
                trips += 1;
            }
            x[0]
        }
    }
}

on_both_devices!(parts_take_queues_and_share_buffers, too_many_parts_are_refused);

fn parts_take_queues_and_share_buffers(queue: &Queue) -> Result<()> {
    let parts = queue.device().partition(2)?;
    assert!(
        parts.iter().map(|part| part.properties().multiprocessors).sum::<usize>()
            <= queue.device().properties().multiprocessors
    );
    let queues = [&Queue::on(&parts[0])?, queue, &Queue::on(&parts[1])?];
    drop(parts);
    each_plan(queue, |plan| {
        let mut x: Buffer<u32> = (0..2000).collect();
        for (turn, queue) in queues.into_iter().enumerate() {
            assert_eq!(
                queue.submit(kernels::rotate(&mut x).plan(plan))?.wait()?,
                3 * (turn as u32 + 1)
            );
        }
        Ok(())
    })
}

fn too_many_parts_are_refused(queue: &Queue) -> Result<()> {
    for parts in [0, queue.device().properties().multiprocessors + 1] {
        assert!(matches!(queue.device().partition(parts), Err(Error::Unsupported(_))));
    }
    Ok(())
}

fn multiprocessors_used(device: &Device) -> Result<BTreeSet<u32>> {
    let mut places = Buffer::zeroed(1 << 22);
    Queue::on(device)?.submit(kernels::locate::over(1 << 22, &mut places))?;
    Ok(places.read()?.iter().copied().collect())
}

#[test]
#[ignore = "needs a GPU"]
fn parts_of_a_gpu_share_no_multiprocessor_and_bound_their_plans() -> Result<()> {
    let parts = Device::gpu()?.partition(2)?;
    let (first, second) = (multiprocessors_used(&parts[0])?, multiprocessors_used(&parts[1])?);
    assert!(first.is_disjoint(&second) && first.len() <= parts[0].properties().multiprocessors);

    let mut just_too_long = Buffer::zeroed(parts[0].properties().multiprocessors * 2048 + 1);
    assert!(
        Queue::on(&parts[0])?
            .submit(kernels::rotate(&mut just_too_long).plan(Plan::Resident))
            .is_err()
    );
    Queue::on(&Device::gpu()?)?
        .submit(kernels::rotate(&mut just_too_long).plan(Plan::Resident))?
        .wait()?;

    let quarters = parts[0].partition(2)?;
    let (third, fourth) =
        (multiprocessors_used(&quarters[0])?, multiprocessors_used(&quarters[1])?);
    assert!(third.is_disjoint(&fourth) && third.is_subset(&first) && fourth.is_subset(&first));
    Ok(())
}
