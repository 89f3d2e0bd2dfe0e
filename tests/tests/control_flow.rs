//! Loops and branches, under every plan.

use warpweft::{Buffer, Queue, Result};
use warpweft_tests::{AWKWARD_LENGTHS, each_plan, on_both_devices};

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        pub fn rotate_by_swapping(x: &mut [u32], steps: u32) {
            let n = x.len();
            let mut next = temp::<u32>(n);
            for _ in 0..steps {
                parallel_for(n, |i| next[i] = x[(i + 1) % n]);
                swap(x, next);
            }
        }

        pub fn rotate_prefix(x: &mut [u32], n: usize, steps: u32) {
            for _ in 0..steps {
                let mut next = temp::<u32>(n);
                parallel_for(n, |i| next[i] = x[(i + 1) % n]);
                parallel_for(n, |i| x[i] = next[i]);
            }
        }

        pub fn halve_until_small(x: &mut [u32], limit: u32) -> u32 {
            let mut rounds = 0;
            while max(x.len(), |i| x[i]) > limit {
                parallel_for(x.len(), |i| x[i] /= 2);
                rounds += 1;
            }
            rounds
        }

        pub fn collatz(start: u64, history: &mut [u64]) -> usize {
            let (mut value, mut steps) = (start, 0);
            loop {
                history[steps] = value;
                if value == 1 {
                    break;
                } else if value % 2 == 0 {
                    value /= 2;
                } else {
                    value = 3 * value + 1;
                }
                steps += 1;
            }
            steps
        }

        pub fn labelled(x: &mut [u32]) -> u32 {
            let mut visits = 0;
            'rows: for row in 0..10u32 {
                for column in 0..=row {
                    let mut bonus = temp::<u32>(x.len());
                    if column == 1 {
                        continue;
                    }
                    if column == 4 {
                        continue 'rows;
                    }
                    if row == 7 {
                        break 'rows;
                    }
                    parallel_for(x.len(), |i| bonus[i] += row);
                    parallel_for(x.len(), |i| x[i] += bonus[x.len() - 1 - i] + column);
                    visits += 1;
                }
            }
            visits
        }

        pub fn to_the_last_value() -> u32 {
            let mut total = 0;
            for k in 253..=u8::MAX {
                total += u32::from(k);
            }
            total
        }

        pub fn fibonacci(n: u32) -> u64 {
            let (mut a, mut b) = (0, 1);
            for _ in 0..n {
                (a, b) = (b, a + b);
            }
            a
        }

        pub fn triangle(x: &mut [u32]) {
            for k in 0..x.len() {
                parallel_for(k + 1, |i| x[i] += 1);
            }
        }

        pub fn optional(x: &mut [u32], weights: &[u32], parts: usize) {
            if parts > 0 {
                let share = x.len() / parts;
                parallel_for(share, |i| x[i] *= weights[i]);
            }
            if x[0] == 99 {
                parallel_for(x.len(), |i| x[i] = weights[i]);
            }
        }

        #[without(fusion, renaming, elision, vectors, residence)]
        pub fn rotate_plainly(x: &mut [u32], steps: u32) {
            let n = x.len();
            for _ in 0..steps {
                let mut next = temp::<u32>(n);
                parallel_for(n, |i| next[i] = x[(i + 1) % n]);
                copy(next, x);
            }
        }
    }
}

on_both_devices!(
    swaps_are_right_for_any_number_of_trips,
    renaming_keeps_the_elements_past_the_range,
    a_reduction_decides_a_loop,
    branches_and_break,
    labels_continue_and_nested_temporaries,
    scalar_loops,
    a_range_computed_on_the_device,
    a_branch_not_taken_checks_nothing,
    passes_can_be_switched_off,
);

fn counting(n: usize) -> Buffer<u32> {
    (0..n as u32).collect()
}

fn rotated(n: usize, steps: u32) -> Vec<u32> {
    (0..n).map(|i| ((i + steps as usize) % n) as u32).collect()
}

fn swaps_are_right_for_any_number_of_trips(queue: &Queue) -> Result<()> {
    let long = [(5, 1001), (3000, 1001)];
    let short = AWKWARD_LENGTHS.into_iter().flat_map(|n| [0, 1, 2, 3].map(|steps| (n, steps)));
    for (n, steps) in short.chain(long) {
        each_plan(queue, |plan| {
            let mut x = counting(n);
            queue.submit(kernels::rotate_by_swapping(&mut x, steps).plan(plan))?;
            assert!(x.read()? == rotated(n, steps), "{n} items, {steps} steps, {plan}");
            Ok(())
        })?;
    }
    Ok(())
}

fn renaming_keeps_the_elements_past_the_range(queue: &Queue) -> Result<()> {
    for (n, len, steps) in [(3, 9, 1), (3, 9, 2), (9, 9, 3), (2500, 4000, 77), (0, 4, 1)] {
        each_plan(queue, |plan| {
            let mut x = counting(len);
            queue.submit(kernels::rotate_prefix(&mut x, n, steps).plan(plan))?;
            assert_eq!(x.read()?, [rotated(n, steps), (n as u32..len as u32).collect()].concat());
            Ok(())
        })?;
    }
    Ok(())
}

fn a_reduction_decides_a_loop(queue: &Queue) -> Result<()> {
    for (n, limit, rounds) in [(1000, 999, 0), (1000, 0, 10), (100_000, 3, 15), (0, 0, 0)] {
        each_plan(queue, |plan| {
            let mut x = counting(n);
            assert_eq!(
                queue.submit(kernels::halve_until_small(&mut x, limit).plan(plan))?.wait()?,
                rounds
            );
            assert!(x.read()?.iter().copied().eq((0..n as u32).map(|value| value >> rounds)));
            Ok(())
        })?;
    }
    Ok(())
}

fn branches_and_break(queue: &Queue) -> Result<()> {
    each_plan(queue, |plan| {
        let mut history = Buffer::zeroed(10);
        assert_eq!(queue.submit(kernels::collatz(6, &mut history).plan(plan))?.wait()?, 8);
        assert_eq!(history.read()?, [6, 3, 10, 5, 16, 8, 4, 2, 1, 0]);
        Ok(())
    })
}

fn labels_continue_and_nested_temporaries(queue: &Queue) -> Result<()> {
    let visited = (0..7).flat_map(|row| {
        [0, 2, 3].into_iter().filter(move |column| *column <= row).map(move |column| row + column)
    });
    let visited: Vec<u32> = visited.collect();
    each_plan(queue, |plan| {
        let mut x = Buffer::zeroed(1500);
        assert_eq!(
            queue.submit(kernels::labelled(&mut x).plan(plan))?.wait()? as usize,
            visited.len()
        );
        assert_eq!(x.read()?, [visited.iter().sum::<u32>(); 1500]);
        Ok(())
    })
}

fn scalar_loops(queue: &Queue) -> Result<()> {
    each_plan(queue, |plan| {
        assert_eq!(queue.submit(kernels::to_the_last_value().plan(plan))?.wait()?, 253 + 254 + 255);
        for (n, expected) in [(0, 0), (10, 55), (90, 2_880_067_194_370_816_120)] {
            assert_eq!(queue.submit(kernels::fibonacci(n).plan(plan))?.wait()?, expected);
        }
        Ok(())
    })
}

fn a_range_computed_on_the_device(queue: &Queue) -> Result<()> {
    each_plan(queue, |plan| {
        let mut x = Buffer::zeroed(700);
        queue.submit(kernels::triangle(&mut x).plan(plan))?;
        assert!(x.read()?.iter().copied().eq((1..=700).rev()));
        Ok(())
    })
}

fn a_branch_not_taken_checks_nothing(queue: &Queue) -> Result<()> {
    let (mut x, none) = (Buffer::from(vec![3; 4]), Buffer::zeroed(0));
    queue.submit(kernels::optional(&mut x, &none, 0))?;
    queue.submit(kernels::optional(&mut x, &vec![33, 2].into(), 4))?.wait().unwrap_err();
    x.overwrite()?.fill(3);
    queue.submit(kernels::optional(&mut x, &vec![5, 2].into(), 2))?;
    assert_eq!(x.read()?, [15, 6, 3, 3]);
    Ok(())
}

fn passes_can_be_switched_off(queue: &Queue) -> Result<()> {
    let mut x = counting(1000);
    queue.submit(kernels::rotate_plainly(&mut x, 5))?;
    assert_eq!(x.read()?, rotated(1000, 5));
    assert!(kernels::rotate_plainly::schedule().stages.iter().all(|stage| stage.steps.len() == 1));
    Ok(())
}
