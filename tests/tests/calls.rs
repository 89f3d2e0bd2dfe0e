//! Groups that call groups: across modules and crates, recursively, and over lists.

use warpweft::{Buffer, Error, Queue, Result};
use warpweft_tests::{each_plan, noise, on_both_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;
    use warpweft_library::{axpy, chunk_sums};

    #[derive(Args)]
    pub struct Table<'a> {
        values: &'a [u32],
        offset: u32,
    }

    pub mod parts {
        use warpweft::prelude::*;

        fn private(left: u32, right: u32) -> u32 {
            left.wrapping_mul(3).wrapping_add(right)
        }

        command_group! {
            pub fn smooth(v: &mut [u32], sweeps: u32) {
                let n = v.len();
                for _ in 0..sweeps {
                    let mut next = temp::<u32>(n);
                    parallel_for(n, |i| next[i] = private(v[(i + 1) % n], v[i]));
                    parallel_for(n, |i| v[i] = next[i]);
                }
            }

            pub fn smooth_while_odd(v: &mut [u32], limit: u32) -> (u32, u32) {
                let (n, mut sweeps) = (v.len(), 0);
                let mut total = 1;
                while total % 8 != 0 && sweeps < limit {
                    let mut next = temp::<u32>(n);
                    parallel_for(n, |i| next[i] = private(v[(i + 1) % n], v[i]) ^ i as u32);
                    parallel_for(n, |i| v[i] = next[i]);
                    total = sum(n, |i| v[i] >> 3);
                    sweeps += 1;
                }
                (sweeps, total)
            }

            pub fn shifted(from: &[u32], to: &mut [u32], by: u32) {
                parallel_for(to.len(), |i| to[i] = from[(i + 1) % from.len()].wrapping_add(by));
            }
        }
    }

    command_group! {
        pub fn repeated(v: &mut [u32], rounds: u32, sweeps: u32) {
            for _ in 0..rounds {
                run(parts::smooth(&mut v, sweeps));
                parallel_for(v.len(), |i| v[i] ^= 5);
            }
        }

        pub fn steered(v: &mut [u32], rounds: u32) -> u32 {
            let mut seen = 0u32;
            for round in 0..rounds {
                let (sweeps, total) = run(parts::smooth_while_odd(v, round + 20));
                if total % 3 != 0 {
                    run(parts::smooth(v, 1));
                }
                seen = seen.wrapping_mul(31).wrapping_add(sweeps);
            }
            seen
        }

        pub fn counted_swaps(u: &mut [u32], steps: u32) {
            let mut next = temp::<u32>(u.len());
            for _ in 0..steps {
                run(parts::shifted(&u, &mut next, 1));
                swap(u, next);
            }
        }

        pub fn indexed_swaps(u: &mut [u32], steps: u32) {
            let mut next = temp::<u32>(u.len());
            for step in 0..steps {
                run(parts::shifted(&u, &mut next, step));
                swap(u, next);
            }
        }

        pub fn halves(v: &mut [f32], at: usize, x: &[f32], sums: &mut [f32]) {
            let (_, high) = v.split_at(at);
            run(axpy::<f32>::over(high.len(), high, sum(2, |i| x[i]), x));
            run(chunk_sums::<f32, 32>(&v, sums));
        }

        pub fn pyramid(v: &mut Grid2<u32>) -> u32 {
            let [height, width] = v.shape();
            let mut depth = 1;
            if height > 1 {
                let mut coarse = temp::<u32>([height / 2, width]);
                parallel_for(coarse.shape(), |[y, x]| coarse[[y, x]] = v[[2 * y, x]] ^ v[[2 * y + 1, x]]);
                depth += run(pyramid(&mut coarse));
                parallel_for([0..height / 2 * 2, 0..width], |[y, x]| v[[y, x]] = v[[y, x]].wrapping_add(coarse[[y / 2, x]]));
            }
            depth
        }

        pub fn look_up(table: Table, v: &mut [u32]) {
            parallel_for(v.len(), |i| v[i] = table.values[v[i] as usize % table.values.len()] + table.offset);
        }

        pub fn there_and_back(tables: List<Table>, v: &mut [u32]) {
            for &table in tables.iter().chain(tables.iter().rev()) {
                run(look_up(table, &mut v));
            }
        }

        pub fn descend(tables: List<Table>, v: &mut [u32]) {
            run(look_up(tables[0], v));
            if tables.len() > 1 {
                run(descend(&tables[1..], v));
            }
            run(look_up(tables[0], v));
        }

        pub fn on_the_host(v: &mut [u32], by: u32) -> u32 {
            host_task(|| -> u32 { v.rotate_left(1); v[0] + by })
        }

        pub fn hosted(v: &mut [u32], steps: u32) -> u32 {
            let (mut other, mut last) = (temp::<u32>(v.len()), 0);
            for _ in 0..steps {
                run(parts::shifted(&v, &mut other, 1));
                swap(v, other);
                last = run(on_the_host(v, last));
            }
            last
        }

        pub fn endless(v: &mut [u32]) {
            run(endless(v));
        }

        pub fn sized_by_the_device(v: &mut [u32]) {
            run(parts::smooth(v, v[0]));
        }
    }
}

use kernels::{TableBuffers, parts};

const LENGTHS: [usize; 4] = [1, 37, 1500, 70_001];

fn values(n: usize) -> Vec<u32> {
    (0..n).map(noise).collect()
}

fn calls_equal_separate_submissions(queue: &Queue) -> Result<()> {
    for (n, (rounds, sweeps)) in LENGTHS.into_iter().zip([(3, 0), (67, 3), (2, 71), (3, 41)]) {
        let mut expected = Buffer::from(values(n));
        for _ in 0..rounds {
            queue.submit(parts::smooth(&mut expected, sweeps))?;
            expected.write()?.iter_mut().for_each(|value| *value ^= 5);
        }
        each_plan(queue, |plan| {
            let mut v = Buffer::from(values(n));
            queue.submit(kernels::repeated(&mut v, rounds, sweeps).plan(plan))?;
            assert!(v.read()? == expected.read()?, "{n} under {plan}");
            Ok(())
        })?;
    }
    Ok(())
}

fn results_and_arguments_stay_on_the_device(queue: &Queue) -> Result<()> {
    for n in LENGTHS {
        let (mut expected, mut seen) = (Buffer::from(values(n)), 0u32);
        for round in 0..7 {
            let (sweeps, total) =
                queue.submit(parts::smooth_while_odd(&mut expected, round + 20))?.wait()?;
            queue.submit(parts::smooth(&mut expected, (total % 3 != 0).into()))?;
            seen = seen.wrapping_mul(31).wrapping_add(sweeps);
        }
        each_plan(queue, |plan| {
            let mut v = Buffer::from(values(n));
            assert_eq!(queue.submit(kernels::steered(&mut v, 7).plan(plan))?.wait()?, seen);
            assert!(v.read()? == expected.read()?, "{n} under {plan}");
            Ok(())
        })?;
    }
    Ok(())
}

fn a_call_follows_swaps(queue: &Queue) -> Result<()> {
    for (n, steps) in LENGTHS.into_iter().zip([0, 1001, 2, 3]) {
        let after = |added: u32| -> Vec<u32> {
            (0..n).map(|i| noise((i + steps as usize) % n) + added).collect()
        };
        each_plan(queue, |plan| {
            let [mut counted, mut indexed] = [(); 2].map(|()| Buffer::from(values(n)));
            queue.submit(kernels::counted_swaps(&mut counted, steps).plan(plan))?;
            queue.submit(kernels::indexed_swaps(&mut indexed, steps).plan(plan))?;
            assert!(counted.read()? == after(steps) && indexed.read()? == after((0..steps).sum()));
            Ok(())
        })?;
    }
    Ok(())
}

fn generic_groups_of_another_crate_take_any_slice(queue: &Queue) -> Result<()> {
    let n = 32 * 40_000;
    for at in [0, 1, 2, n] {
        let (mut v, x) = (Buffer::zeroed(n), Buffer::from(vec![1.0; n]));
        let mut sums = Buffer::zeroed(n / 32);
        queue.submit(kernels::halves(&mut v, at, &x, &mut sums))?;
        let expected: Vec<f32> = (0..n).map(|i| if i < at { 0.0 } else { 2.0 }).collect();
        assert!(v.read()? == expected);
        assert!(
            expected
                .chunks(32)
                .map(|chunk| chunk.iter().sum::<f32>())
                .eq(sums.read()?.iter().copied())
        );
    }
    Ok(())
}

fn recursion_is_unrolled_for_each_shape(queue: &Queue) -> Result<()> {
    fn pyramid(rows: &mut [u32], width: usize) -> u32 {
        if rows.len() <= width {
            return 1;
        }
        let pairs = rows.chunks_exact(2 * width);
        let mut coarse: Vec<_> =
            pairs.flat_map(|pair| (0..width).map(|x| pair[x] ^ pair[width + x])).collect();
        let depth = pyramid(&mut coarse, width);
        for (i, value) in rows.iter_mut().enumerate().take(2 * coarse.len()) {
            *value = value.wrapping_add(coarse[i / width / 2 * width + i % width]);
        }
        depth + 1
    }
    for [height, width] in [[1, 3], [2, 3], [777, 5], [5000, 9], [777, 5]] {
        let mut expected = values(height * width);
        let depth = pyramid(&mut expected, width);
        each_plan(queue, |plan| {
            let mut v = Buffer::from(values(height * width)).reshape([height, width])?;
            assert_eq!(queue.submit(kernels::pyramid(&mut v).plan(plan))?.wait()?, depth);
            assert!(v.read()? == expected);
            Ok(())
        })?;
    }
    Ok(())
}

fn tables(count: u32, salt: usize) -> Vec<TableBuffers> {
    let values = |offset: u32| (0..50 + offset as usize).map(|i| noise(i + salt)).collect();
    (0..count).map(|offset| TableBuffers { values: values(offset), offset }).collect()
}

fn each_submission_has_its_own_list(queue: &Queue) -> Result<()> {
    for (count, salt) in [(1, 0), (4, 0), (4, 9), (150, 1)] {
        let (tables, mut expected) = (tables(count, salt), Buffer::from(values(300)));
        for table in tables.iter().chain(tables.iter().rev()) {
            queue.submit(kernels::look_up(table.args(), &mut expected))?;
        }
        each_plan(queue, |plan| {
            let [mut looped, mut recursive] = [(); 2].map(|()| Buffer::from(values(300)));
            queue.submit(kernels::there_and_back(&tables, &mut looped).plan(plan))?;
            queue.submit(kernels::descend(&tables, &mut recursive).plan(plan))?;
            assert!(looped.read()? == expected.read()? && recursive.read()? == expected.read()?);
            Ok(())
        })?;
    }
    Ok(())
}

fn a_called_group_may_have_host_tasks(queue: &Queue) -> Result<()> {
    for steps in [0, 3, 71] {
        let (mut expected, mut last) = (vec![3, 1, 4, 1, 5], 0);
        for _ in 0..steps {
            expected.rotate_left(2);
            expected.iter_mut().for_each(|value| *value += 1);
            last += expected[0];
        }
        let mut v = Buffer::from(vec![3, 1, 4, 1, 5]);
        assert_eq!(queue.submit(kernels::hosted(&mut v, steps))?.wait()?, last);
        assert_eq!(v.read()?, expected);
    }
    Ok(())
}

fn a_fault_in_a_call_fails_the_submission(queue: &Queue) -> Result<()> {
    let (mut tables, mut v) = (tables(3, 0), Buffer::from(values(10)));
    tables[2].values = Buffer::zeroed(0);
    each_plan(queue, |plan| {
        v.overwrite()?;
        let panic = panic_of(queue.submit(kernels::descend(&tables, &mut v).plan(plan))?.wait())?;
        assert!(panic.message.contains("remainder") && panic.file.ends_with("calls.rs"), "{panic}");
        assert!(matches!(v.read(), Err(Error::Poisoned(_))));
        Ok(())
    })?;
    v.overwrite()?;
    queue.submit(kernels::descend(&tables, &mut v))?;
    (tables[2].values, v) = (v, Buffer::from(values(10)));
    let outcome = queue.submit(kernels::descend(&tables, &mut v))?.wait();
    assert!(matches!(outcome, Err(Error::Poisoned(_))), "{outcome:?}");
    Ok(())
}

fn what_cannot_be_unrolled_is_refused(queue: &Queue) -> Result<()> {
    let mut v = Buffer::from(vec![1, 2]);
    let refusal = queue.submit(kernels::endless(&mut v)).unwrap_err().to_string();
    assert!(refusal.contains("recursion must end"), "{refusal}");
    let refusal = queue.submit(kernels::sized_by_the_device(&mut v)).unwrap_err().to_string();
    assert!(refusal.contains("the device computes `sweeps`"), "{refusal}");
    let refusal = queue.submit(kernels::there_and_back(&tables(5001, 0), &mut v)).unwrap_err();
    assert!(refusal.to_string().contains("10000 calls"), "{refusal}");
    assert!(matches!(queue.submit(kernels::descend(&[], &mut v)), Err(Error::Panic(_))));
    assert_eq!(v.read()?, [1, 2]);
    Ok(())
}

on_both_devices!(
    calls_equal_separate_submissions,
    results_and_arguments_stay_on_the_device,
    a_call_follows_swaps,
    generic_groups_of_another_crate_take_any_slice,
    recursion_is_unrolled_for_each_shape,
    each_submission_has_its_own_list,
    a_called_group_may_have_host_tasks,
    a_fault_in_a_call_fails_the_submission,
    what_cannot_be_unrolled_is_refused,
);
