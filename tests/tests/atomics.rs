//! Atomics in global and shared memory.

use warpweft::{Buffer, Queue, Result};
use warpweft_tests::{each_plan, noise, on_all_devices, on_both_devices, panic_of, ptx_of};

mod kernels {
    use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

    use warpweft::prelude::*;

    #[kernel]
    pub fn count(value: &u32, bins: &[Atomic<u64>]) {
        bins[*value as usize].add(1);
    }

    command_group! {
        pub fn operations(x: &[u32], bits: &mut [u32], signed: &mut [i64], floats: &mut [f32], times: u32) {
            for _ in 0..times {
                parallel_for(x.len(), |i| {
                    atomic(bits)[0].add(x[i]);
                    atomic(bits)[1].and(x[i] | 0xffff);
                    atomic(bits)[2].or(x[i] & 0xf0f);
                    atomic(bits)[3].xor(x[i]);
                    atomic(signed)[0].min(5000 - i64::from(x[i]));
                    atomic(signed)[1].max(-i64::from(x[i]));
                    atomic(floats)[0].min(-(x[i] as f32));
                    atomic(floats)[1].max(x[i] as f32);
                });
                single_task(|| bits[0] = bits[0].rotate_left(1));
            }
        }

        /// Each buffer has one operation, so a GPU's blocks combine them where it is short.
        pub fn tallies(x: &[u32], sums: &mut [f32], least: &mut [i64], most: &mut [i32], masks: &mut [u32], times: u32) {
            let bins = sums.len();
            for _ in 0..times {
                parallel_for(x.len(), |i| {
                    let bin = x[i] as usize % bins;
                    order_dependent(sums)[bin].fetch_add((x[i] % 8) as f32, Relaxed);
                    atomic(least)[bin].min(5000 - i64::from(x[i]));
                });
                parallel_for(x.len() / 2, |i| {
                    atomic(most)[x[i] as usize % bins].max(-(x[i] as i32));
                    atomic(masks)[i % bins].and(x[i] | 0xffff_fff0);
                });
            }
        }

        pub fn weights(x: &[f32], bins: &mut [f32]) {
            parallel_for(x.len(), |i| { order_dependent(bins)[i % 2].fetch_add(x[i], Relaxed); });
        }

        pub fn tickets(drawn: &mut [u32], counters: &mut [u32], sum: &mut [f64]) {
            parallel_for(drawn.len(), |i| {
                drawn[i] = order_dependent(counters)[0].fetch_add(1, Acquire);
                order_dependent(counters)[1].fetch_update(AcqRel, |old| old.wrapping_mul(3));
                order_dependent(counters)[2].swap(7, Release);
                order_dependent(counters)[3].fetch_max(i as u32, SeqCst);
                order_dependent(sum)[0].fetch_add(0.5, Relaxed);
            });
        }

        /// Sorts each hundred values by their last bit, in no particular order otherwise.
        pub fn partition(x: &[u32], sorted: &mut [u32], weights: &mut [f32]) {
            teams(x.len() / 100, 64, |i, team| {
                let range = || 100 * i..100 * (i + 1);
                let even = team.count(range(), |k| x[k].is_multiple_of(2)) as u32;
                let mut next = team.shared::<u32>(2, |bit| bit as u32 * even);
                let mut places = team.shared::<u32>(100, |_| 0);
                let mut weight = team.shared::<f32>(1, |_| 0.0);
                team.deal(range(), (next.order_dependent(), places.atomic(), weight.order_dependent()), |k, (next, places, weight)| {
                    places[next[x[k] as usize % 2].fetch_add(1, Relaxed) as usize].or(x[k]);
                    weight[0].fetch_add(0.25, Relaxed);
                });
                team.update(sorted.chunk_mut(i, 100), |k, element| *element = places[k]);
                weights[i] = weight[0];
            });
        }
    }
}

on_all_devices!(
    a_kernel_scatters,
    a_sum_of_floats_keeps_subnormals,
    fetching_operations_see_each_value_once,
    a_team_has_atomics_of_its_own
);
on_both_devices!(operations_commute, one_operation_on_a_buffer_of_any_length,);

#[test]
fn orderings_reach_the_ptx() {
    let ptx = ptx_of::<kernels::tickets, _>();
    for instruction in [
        "acquire.gpu.global.add.u32",
        "acq_rel.gpu.global.cas.b32",
        "release.gpu.global.exch.b32",
        "relaxed.gpu.global.add.f64",
    ] {
        assert!(ptx.contains(&format!("atom.{instruction}")), "{instruction}");
    }
    assert!(ptx.contains("fence.sc.gpu"));
}

#[test]
fn blocks_combine_only_what_no_item_can_observe() {
    let combined = ptx_of::<kernels::tallies, _>();
    for operation in ["add.f32", "min.s64", "max.s32", "and.b32"] {
        assert!(combined.contains(&format!("atom.relaxed.cta.shared.{operation}")), "{operation}");
    }
    let observed = ptx_of::<kernels::tickets, _>();
    assert!(!ptx_of::<kernels::operations, _>().contains("atom.relaxed.cta.shared.xor"));
    assert!(
        observed.contains("atom.relaxed.cta.shared.add.f64")
            && !observed.contains("atom.relaxed.cta.shared.add.u32")
    );
}

fn one_operation_on_a_buffer_of_any_length(queue: &Queue) -> Result<()> {
    for (n, bins) in
        [(3, 1), (900, 129), (2000, 1024), (70_001, 7), (70_001, 1000), (300_007, 1025)]
    {
        let x: Vec<_> = (0..n).map(noise).collect();
        let mut expected =
            (vec![0.5; bins], vec![0; bins], vec![-(1 << 20); bins], vec![0xff0f; bins]);
        let start = expected.clone();
        for (i, x) in x.iter().enumerate() {
            let bin = *x as usize % bins;
            expected.0[bin] += 3.0 * (x % 8) as f32;
            expected.1[bin] = (5000 - i64::from(*x)).min(expected.1[bin]);
            if i < n / 2 {
                expected.2[bin] = expected.2[bin].max(-(*x as i32));
                expected.3[i % bins] &= x | 0xffff_fff0;
            }
        }
        let x = Buffer::from(x);
        each_plan(queue, |plan| {
            let (sums, least, most, masks) = start.clone();
            let mut got = (sums.into(), least.into(), most.into(), masks.into());
            queue.submit(
                kernels::tallies(&x, &mut got.0, &mut got.1, &mut got.2, &mut got.3, 3).plan(plan),
            )?;
            let got = (
                got.0.read()?.to_vec(),
                got.1.read()?.to_vec(),
                got.2.read()?.to_vec(),
                got.3.read()?.to_vec(),
            );
            assert!(got == expected, "{n} items in {bins} bins");
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn shared_memory_has_its_own_instructions() {
    let ptx = ptx_of::<kernels::partition, _>();
    assert!(ptx.contains("atom.relaxed.cta.shared.add.u32") && !ptx.contains("cvta.shared"));
}

fn a_kernel_scatters(queue: &Queue) -> Result<()> {
    let (values, mut bins) =
        (Buffer::from_fn(300_001, |i| i as u32 % 3), Buffer::from(vec![0, 0, 5]));
    queue.submit(kernels::count::over(values.len(), &values, &mut bins))?;
    assert_eq!(bins.read()?, [100_001, 100_000, 100_005]);
    let outside = queue.submit(kernels::count::over(3, &values, &mut Buffer::zeroed(2)))?.wait();
    assert_eq!(panic_of(outside)?.item, Some(2));
    Ok(())
}

fn a_sum_of_floats_keeps_subnormals(queue: &Queue) -> Result<()> {
    const TINY: f32 = 1e-42;
    // A block combines its atomics on the shorter.
    for len in [2, 2000] {
        each_plan(queue, |plan| {
            let mut bins = Buffer::from(vec![TINY; len]);
            queue
                .submit(kernels::weights(&[TINY, 0.0].repeat(500).into(), &mut bins).plan(plan))?;
            assert_eq!(bins.read()?[..2], [501.0 * TINY, TINY]);
            Ok(())
        })?;
    }
    Ok(())
}

fn operations_commute(queue: &Queue) -> Result<()> {
    for n in [1, 5, 700, 30_011] {
        let (values, mut expected) = ((0..n).map(noise), [0, u32::MAX, 0, 0]);
        for _ in 0..3 {
            for x in values.clone() {
                let [add, and, or, xor] = expected;
                expected = [add.wrapping_add(x), and & (x | 0xffff), or | x & 0xf0f, xor ^ x];
            }
            expected[0] = expected[0].rotate_left(1);
        }
        let [least, most] = [values.clone().min(), values.clone().max()].map(Option::unwrap);
        each_plan(queue, |plan| {
            let mut bits = Buffer::from(vec![0, u32::MAX, 0, 0]);
            let (mut signed, mut floats) =
                (Buffer::from(vec![i64::MAX, i64::MIN]), Buffer::zeroed(2));
            queue.submit(
                kernels::operations(
                    &values.clone().collect(),
                    &mut bits,
                    &mut signed,
                    &mut floats,
                    3,
                )
                .plan(plan),
            )?;
            assert_eq!(bits.read()?, expected);
            assert_eq!(signed.read()?, [5000 - i64::from(most), -i64::from(least)]);
            assert_eq!(floats.read()?, [-(most as f32), most as f32]);
            Ok(())
        })?;
    }
    Ok(())
}

fn fetching_operations_see_each_value_once(queue: &Queue) -> Result<()> {
    const N: u32 = 5003;
    let (mut drawn, mut counters, mut sum) =
        (Buffer::zeroed(N as usize), Buffer::from(vec![0, 1, 0, 0]), Buffer::zeroed(1));
    queue.submit(kernels::tickets(&mut drawn, &mut counters, &mut sum))?;
    drawn.write()?.sort();
    assert!(drawn.read()?.iter().copied().eq(0..N));
    assert_eq!(counters.read()?, [N, 3u32.wrapping_pow(N), 7, N - 1]);
    assert_eq!(sum.read()?, [f64::from(N) / 2.0]);
    Ok(())
}

fn a_team_has_atomics_of_its_own(queue: &Queue) -> Result<()> {
    let (mut x, mut sorted, mut weights) =
        (Buffer::from_fn(5000, noise), Buffer::zeroed(5000), Buffer::zeroed(50));
    queue.submit(kernels::partition(&x, &mut sorted, &mut weights))?;
    for (x, sorted) in x.write()?.chunks_mut(100).zip(sorted.write()?.chunks_mut(100)) {
        assert!(sorted.is_sorted_by_key(|value| value % 2));
        x.sort();
        sorted.sort();
        assert_eq!(x, sorted);
    }
    assert_eq!(weights.read()?, [25.0; 50]);
    Ok(())
}
