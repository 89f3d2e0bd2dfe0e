//! Structs and plain data as arguments, and each submission's own.

use warpweft::{Buffer, Event, Queue, Result};
use warpweft_tests::{each_plan, on_both_devices};

mod kernels {
    use bytemuck::{Pod, Zeroable};
    use warpweft::prelude::*;

    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
    #[repr(C, align(16))]
    pub struct Quad(pub [f32; 4]);

    #[derive(Args)]
    pub struct Table<'a> {
        pub keys: &'a [u8],
        pub scale: u16,
    }

    #[derive(Args)]
    pub struct Nested<'a> {
        pub offset: u64,
        pub table: Table<'a>,
        pub values: &'a [u64],
    }

    command_group! {
        pub fn look_up(flag: bool, from: Nested, out: &mut [u64], last: u8) {
            let n = from.table.keys.len() * usize::from(flag);
            parallel_for(n, |i| {
                let value = from.values[usize::from(from.table.keys[i])];
                out[i] = value * u64::from(from.table.scale) + from.offset + u64::from(last);
            });
        }

        pub fn aligned(tag: u8, shift: Quad, wide: [u64; 9], points: &mut [Quad]) -> Quad {
            parallel_for(points.len(), |i| points[i].0[3] += shift.0[3] + f32::from(tag) + wide[8] as f32);
            points[1]
        }

        pub fn accumulate(total: &mut [u64], x: &[u64], weight: u64, repeats: u32) -> u64 {
            for _ in 0..repeats {
                let added = sum(x.len(), |i| x[i]);
                parallel_for(total.len(), |i| total[i] += weight * added);
            }
            total[0]
        }
    }
}

on_both_devices!(
    nested_structs,
    aligned_and_large_values,
    each_submission_has_its_own_arguments,
    dropped_buffers_are_harmless
);

fn nested_structs(queue: &Queue) -> Result<()> {
    let table = kernels::TableBuffers { keys: vec![2, 0, 1].into(), scale: 10 };
    let owned = kernels::NestedBuffers { offset: 1000, table, values: vec![5, 6, 7].into() };
    let mut out = Buffer::zeroed(3);
    queue.submit(kernels::look_up(true, owned.args(), &mut out, 3))?;
    assert_eq!(out.read()?, [1073, 1053, 1063]);
    let other_values = Buffer::from(vec![1, 1, 1]);
    queue.submit(kernels::look_up(
        true,
        kernels::NestedArgs { values: &other_values, ..owned.args() },
        &mut out,
        0,
    ))?;
    queue.submit(kernels::look_up(false, owned.args(), &mut out, 0))?;
    assert_eq!(out.read()?, [1010; 3]);
    Ok(())
}

fn aligned_and_large_values(queue: &Queue) -> Result<()> {
    use kernels::Quad;
    let mut points = Buffer::from(vec![Quad([1.0, 2.0, 3.0, 4.0]); 2]);
    let event = queue.submit(kernels::aligned(
        10,
        Quad([0.0, 0.0, 0.0, 0.5]),
        [0, 0, 0, 0, 0, 0, 0, 0, 100],
        &mut points,
    ))?;
    assert_eq!(event.wait()?, Quad([1.0, 2.0, 3.0, 114.5]));
    Ok(())
}

/// More submissions than a lane has reports, and more trips than are ever unrolled.
fn each_submission_has_its_own_arguments(queue: &Queue) -> Result<()> {
    let inputs = [1, 2, 3].map(|value| Buffer::from(vec![value; 4]));
    each_plan(queue, |plan| {
        let (mut total, mut running, mut expected, mut events) =
            (Buffer::zeroed(2), 0, Vec::new(), Vec::new());
        for call in 0..700 {
            let repeats = if call % 50 == 0 { 70 + call % 7 } else { 1 };
            events.push(
                queue.submit(
                    kernels::accumulate(
                        &mut total,
                        &inputs[call as usize % 3],
                        call,
                        repeats as u32,
                    )
                    .plan(plan),
                )?,
            );
            running += repeats * call * 4 * (call % 3 + 1);
            expected.push(running);
        }
        assert_eq!(Event::wait_all(&events)?, expected);
        Ok(())
    })
}

fn dropped_buffers_are_harmless(queue: &Queue) -> Result<()> {
    let mut total = Buffer::zeroed(1);
    for value in 1..=200 {
        // Each input is gone at once, so the next may well get its address.
        let event =
            queue.submit(kernels::accumulate(&mut total, &vec![value; 3000].into(), 1, 2))?;
        if value % 50 == 0 {
            std::mem::forget(event);
        }
    }
    assert_eq!(total.read()?, [6000 * 200 * 201 / 2]);
    Ok(())
}
