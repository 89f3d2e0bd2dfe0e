//! Faults that users of other GPU libraries have met, in what kernels compute.

use warpweft::{Buffer, Event, Queue, Result};
use warpweft_tests::{each_plan, on_all_devices, on_both_devices, panic_of};

mod kernels {
    use core::mem::offset_of;

    use bytemuck::{Pod, Zeroable};
    use warpweft::prelude::*;

    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    pub struct Wide {
        pub low: [u64; 2],
        pub high: u128,
    }

    pub const LAYOUT: [usize; 4] =
        [size_of::<Wide>(), align_of::<Wide>(), offset_of!(Wide, high), align_of::<u128>()];

    command_group! {
        /// The ranges differ, so each sum is a kernel of its own.
        pub fn two_totals(x: &[u64], y: &[u64], trips: u32) -> (u64, u64) {
            let (mut of_x, mut of_y) = (0, 0);
            for _ in 0..trips {
                of_x += sum(x.len(), |i| x[i]);
                of_y += sum(y.len(), |i| y[i]);
            }
            (of_x, of_y)
        }

        pub fn around_nothing(v: &mut [u32], n: usize) -> (u32, u32, i32, u32, usize) {
            fill(v, 3);
            // Zero too, but only the device knows.
            let m = v[0] as usize - 3;
            parallel_for(n, |i| v[i] = 0);
            parallel_for(m, |i| v[i] = 0);
            parallel_for([n, 5], |_| panic!());
            teams(n, 32, |_, _| panic!());
            let kept = compact(n, v, |_| Some(0));
            parallel_for(v.len(), |i| v[i] *= 2);
            (sum(n, |i| v[i]), min(m, |i| v[i]), max(n, |_| 1), v[v.len() - 1], kept)
        }

        pub fn indices(from: usize, to: usize) -> (usize, usize, usize) {
            (min(from..to, |i| i), max(from..to, |i| i), sum(from..to, |i| i - from))
        }

        pub fn wide_after_narrow(tag: u8, wide: Wide, flag: bool, out: &mut [Wide], layout: &mut [[usize; 4]]) {
            layout[0] = LAYOUT;
            parallel_for(out.len(), |i| {
                out[i] = Wide { low: [tag.into(), flag.into()], high: wide.high + u128::from(wide.low[1]) };
            });
        }

        /// Each stage's first act is to load what the one before it wrote last, or `x`.
        pub fn relay(v: &mut [u32], x: &[u32], trips: u32) {
            let n = v.len();
            let mut other = temp::<u32>(n);
            for _ in 0..trips {
                parallel_for(n, |i| other[i] = v[n - 1 - i].wrapping_add(x[n - 1 - i]));
                parallel_for(n, |i| v[i] = other[n - 1 - i].wrapping_add(1));
            }
        }

        /// Takes each element's highest bit away until none is left, and counts the inner trips.
        pub fn nested_solves(v: &mut [u32]) -> (u32, u32) {
            let (n, mut outer, mut inner) = (v.len(), 0, 0);
            while max(n, |i| v[i]) > 0 {
                let mut bit = temp::<u32>(n);
                parallel_for(n, |i| bit[i] += v[i].min(1));
                while max(n, |i| u32::from(bit[i] > 0 && 2 * bit[i] <= v[i])) > 0 {
                    let mut step = temp::<u32>(n);
                    parallel_for(n, |i| step[i] += bit[n - 1 - i]);
                    parallel_for(n, |i| if 2 * bit[i] <= v[i] { bit[i] += step[n - 1 - i] });
                    inner += 1;
                }
                parallel_for(n, |i| v[i] -= bit[i]);
                outer += 1;
            }
            (outer, inner)
        }

        /// An optimiser that took a panic to be unreachable would drop each of these checks.
        pub fn checks(x: &[u32], kind: u32, at: usize) -> u32 {
            sum(1, |_| match kind {
                0 => x[at],
                1 => x[..at].len() as u32,
                2 => *x.get(at).unwrap(),
                3 => x[0] / u32::from(at < x.len()),
                _ if at < x.len() => 0,
                _ => unreachable!(),
            })
        }
    }
}

on_both_devices!(
    overlapping_reductions_share_no_scratch,
    an_empty_range_runs_nothing_and_keeps_the_order,
    indices_do_not_wrap_at_32_bits,
    both_sides_agree_on_a_wide_layout,
    no_load_overtakes_the_stage_or_submission_before_it,
    loops_decided_on_the_device_nest_with_temporaries,
);
on_all_devices!(every_kind_of_check_survives_optimisation);

fn overlapping_reductions_share_no_scratch(queue: &Queue) -> Result<()> {
    let queues = [queue, &Queue::on(queue.device())?, &Queue::on(queue.device())?];
    let inputs = [1, 2, 3].map(|value| [40_001, 30_011].map(|n| Buffer::from(vec![value; n])));
    each_plan(queue, |plan| {
        let submit = |k: usize| {
            let [x, y] = &inputs[k % 3];
            queues[k % 3].submit(kernels::two_totals(x, y, 3).plan(plan))
        };
        let events = (0..12).map(submit).collect::<Result<Vec<_>>>()?;
        let expected = [1, 2, 3].map(|value| (3 * value * 40_001, 3 * value * 30_011)).repeat(4);
        assert_eq!(Event::wait_all(&events)?, expected);
        Ok(())
    })
}

fn an_empty_range_runs_nothing_and_keeps_the_order(queue: &Queue) -> Result<()> {
    each_plan(queue, |plan| {
        let mut v = Buffer::zeroed(70_001);
        let results = queue.submit(kernels::around_nothing(&mut v, 0).plan(plan))?.wait()?;
        assert_eq!(results, (0, u32::MAX, i32::MIN, 6, 0));
        assert!(v.read()?.iter().all(|value| *value == 6));
        Ok(())
    })
}

fn indices_do_not_wrap_at_32_bits(queue: &Queue) -> Result<()> {
    for edge in [1 << 31, 1 << 32, 1 << 40] {
        let (from, to) = (edge - 5000, edge + 5000);
        let seen = queue.submit(kernels::indices(from, to))?.wait()?;
        assert_eq!(seen, (from, to - 1, (0..10_000).sum()));
    }
    Ok(())
}

fn both_sides_agree_on_a_wide_layout(queue: &Queue) -> Result<()> {
    let wide = kernels::Wide { low: [0, 9], high: 5 << 100 };
    let (mut out, mut layout) = (Buffer::zeroed(3), Buffer::zeroed(1));
    queue.submit(kernels::wide_after_narrow(7, wide, true, &mut out, &mut layout))?;
    assert_eq!(layout.read()?, [kernels::LAYOUT]);
    assert!(out.read()?.iter().all(|got| (got.low, got.high) == ([7, 1], (5 << 100) + 9)));
    Ok(())
}

fn no_load_overtakes_the_stage_or_submission_before_it(queue: &Queue) -> Result<()> {
    for n in [33, 40_003] {
        each_plan(queue, |plan| {
            let (mut buffers, mut expected) = ([Buffer::zeroed(n), Buffer::zeroed(n)], [0u32; 2]);
            for trips in [1, 2, 9, 1, 5, 1] {
                let [v, x] = &mut buffers;
                queue.submit(kernels::relay(v, x, trips).plan(plan))?;
                expected[0] += trips * (expected[1] + 1);
                // What this submission wrote is the next one's read-only input.
                buffers.reverse();
                expected.reverse();
            }
            assert!(buffers[1].read()?.iter().all(|value| *value == expected[1]), "{n} items");
            Ok(())
        })?;
    }
    Ok(())
}

fn loops_decided_on_the_device_nest_with_temporaries(queue: &Queue) -> Result<()> {
    each_plan(queue, |plan| {
        let mut v = Buffer::from_fn(2500, |i| i as u32 % 16);
        let trips = queue.submit(kernels::nested_solves(&mut v).plan(plan))?.wait()?;
        assert_eq!((trips, v.read()?), ((4, 3 + 2 + 1), &[0; 2500][..]));
        Ok(())
    })
}

fn every_kind_of_check_survives_optimisation(queue: &Queue) -> Result<()> {
    let x = Buffer::from(vec![1, 2]);
    let causes = ["out of bounds", "out of range", "`None`", "divide by zero", "unreachable"];
    for (kind, cause) in (0..).zip(causes) {
        queue.submit(kernels::checks(&x, kind, 1))?.wait()?;
        let panic = panic_of(queue.submit(kernels::checks(&x, kind, 3))?.wait())?;
        assert!(panic.message.contains(cause), "{panic}");
    }
    Ok(())
}
