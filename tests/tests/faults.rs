//! Panics in groups, and the poison that they leave.

use warpweft::{Buffer, Command, Error, Queue, Result};
use warpweft_tests::{each_plan, on_both_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    pub const GATHER_LINE: u32 = line!() + 3;
    command_group! {
        pub fn gather(out: &mut [u32], x: &[u32], at: &[u32]) {
            parallel_for(out.len(), |i| out[i] = x[at[i] as usize]);
        }

        pub fn formatted(x: &[u32]) -> u32 {
            sum(x.len(), |i| {
                assert!(x[i] < 100, "element {i} is {}", x[i]);
                x[i]
            })
        }

        pub fn deep(x: &mut [u32]) {
            parallel_for(x.len(), |i| x[i] = descend(x[i]));
        }

        pub fn divide(x: &mut [u32], by: u32) {
            let share = x[0] / by;
            fill(x, share);
        }

        pub fn divide_at_submit(x: &mut [u32], parts: usize) {
            parallel_for(x.len() / parts, |i| x[i] = 0);
        }

        /// Ends only by a panic, in one item of trip `when`.
        pub fn endless(x: &mut [u32], victim: usize, when: u32) {
            let (n, mut trip) = (x.len(), 0);
            loop {
                let mut next = temp::<u32>(n);
                parallel_for(n, |i| next[i] = x[if i == victim && trip == when { n } else { n - 1 - i }]);
                copy(next, x);
                let total = sum(n, |i| x[i]);
                trip += 1 + total;
            }
        }

        pub fn endless_without_a_barrier(x: &mut [u32], victim: usize) {
            loop {
                parallel_for(x.len(), |i| {
                    x[i] = x[i].wrapping_add(1);
                    assert!(i != victim || x[i] < 5);
                });
            }
        }

        pub fn rows(out: &mut [u32], starts: &[u32], at: &[u32], x: &[u32], trips: u32) {
            for _ in 0..trips {
                parallel_for(out.len(), |i| {
                    for column in &at[starts[i] as usize..starts[i + 1] as usize] {
                        out[i] += x[*column as usize];
                    }
                });
            }
        }

        /// Would never end on what a failed `gather` leaves.
        pub fn wait_for_one(out: &mut [u32], x: &[u32]) {
            while min(x.len(), |i| x[i]) != 1 {}
            copy(x, out);
        }

        pub fn set(x: &mut [u32], n: usize) {
            parallel_for(n, |i| x[i] = 1);
        }
    }

    #[inline(never)]
    fn descend(depth: u32) -> u32 {
        match depth {
            0 => 0,
            7 => panic!("seven"),
            _ => 1 + core::hint::black_box(descend(depth - 1)),
        }
    }
}

on_both_devices!(
    an_index_out_of_bounds,
    messages_are_formatted,
    a_panic_in_a_called_function,
    a_panic_outside_any_range,
    a_panic_ends_every_loop,
    a_bad_index_anywhere_in_a_row,
    poison_spreads_until_overwritten,
    the_queue_reports_what_nobody_collected,
);

fn failing_gather(queue: &Queue, out: &mut Buffer<u32>) -> Result<warpweft::Event> {
    let at: Buffer<u32> = (0..out.len()).map(|i| if i == 2 { 9 } else { 0 }).collect();
    queue.submit(kernels::gather(out, &vec![1].into(), &at))
}

fn an_index_out_of_bounds(queue: &Queue) -> Result<()> {
    for _ in 0..3 {
        let mut out = Buffer::zeroed(5000);
        let panic = panic_of(failing_gather(queue, &mut out)?.wait())?;
        assert_eq!(
            (panic.group, panic.file.as_str(), panic.line, panic.item),
            ("gather", file!(), kernels::GATHER_LINE, Some(2))
        );
        assert_eq!(panic.message, "index out of bounds: the len is 1 but the index is 9");
        queue.submit(kernels::gather(&mut out, &vec![1].into(), &Buffer::zeroed(5000)))?;
        assert_eq!(out.read()?, [1; 5000]);
    }
    Ok(())
}

fn messages_are_formatted(queue: &Queue) -> Result<()> {
    let mut x = Buffer::from(vec![1; 100_000]);
    x.write()?[77_777] = 123;
    let panic = panic_of(queue.submit(kernels::formatted(&x))?.wait())?;
    assert_eq!((panic.item, panic.message.as_str()), (Some(77_777), "element 77777 is 123"));
    x.write()?[77_777] = 1;
    assert_eq!(queue.submit(kernels::formatted(&x))?.wait()?, 100_000);
    Ok(())
}

fn a_panic_in_a_called_function(queue: &Queue) -> Result<()> {
    let panic = panic_of(queue.submit(kernels::deep(&mut vec![3, 4, 9, 5].into()))?.wait())?;
    assert_eq!((panic.item, panic.message.as_str()), (Some(2), "seven"));
    Ok(())
}

fn a_panic_outside_any_range(queue: &Queue) -> Result<()> {
    let mut x = Buffer::from(vec![6; 2]);
    let at_submit = panic_of(queue.submit(kernels::divide_at_submit(&mut x, 0)))?;
    assert_eq!(x.read()?, [6; 2]);
    let on_device = panic_of(queue.submit(kernels::divide(&mut x, 0))?.wait())?;
    for panic in [at_submit, on_device] {
        assert_eq!(
            (panic.file.as_str(), panic.item, panic.message.as_str()),
            (file!(), None, "attempt to divide by zero")
        );
    }
    Ok(())
}

fn a_panic_ends_every_loop(queue: &Queue) -> Result<()> {
    for (n, victim, when) in
        [(1, 0, 0), (1000, 0, 3), (1000, 999, 20), (100_000, 0, 1), (200_000, 150_001, 2)]
    {
        each_plan(queue, |plan| {
            let with_barriers =
                queue.submit(kernels::endless(&mut Buffer::zeroed(n), victim, when).plan(plan))?;
            let without = queue.submit(
                kernels::endless_without_a_barrier(&mut Buffer::zeroed(n), victim).plan(plan),
            )?;
            assert_eq!(
                [panic_of(with_barriers.wait())?.item, panic_of(without.wait())?.item],
                [Some(victim); 2]
            );
            Ok(())
        })?;
    }
    Ok(())
}

/// The build step runs a row's entries in batches, each of which must notice.
fn a_bad_index_anywhere_in_a_row(queue: &Queue) -> Result<()> {
    let (starts, x) = (Buffer::from(vec![0, 0, 3, 24]), Buffer::from(vec![1, 100]));
    for bad in [None, Some(3), Some(7), Some(10), Some(11), Some(16), Some(23)] {
        let at: Buffer<u32> =
            (0..24).map(|entry| if Some(entry) == bad { 50 + entry } else { entry % 2 }).collect();
        each_plan(queue, |plan| {
            let mut out = Buffer::zeroed(3);
            let outcome =
                queue.submit(kernels::rows(&mut out, &starts, &at, &x, 3).plan(plan))?.wait();
            match bad {
                Some(bad) => assert!(
                    panic_of(outcome)?
                        .message
                        .ends_with(&format!("the len is 2 but the index is {}", 50 + bad))
                ),
                None => assert_eq!(out.read()?, [0, 3 * 102, 3 * 1110]),
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn poison_spreads_until_overwritten(queue: &Queue) -> Result<()> {
    let is_poisoned = |buffer: &Buffer<u32>| matches!(buffer.read(), Err(Error::Poisoned(cause)) if matches!(*cause, Error::Panic(_)));
    let [mut first, mut second, mut third, mut unrelated] = [(); 4].map(|()| Buffer::zeroed(64));
    failing_gather(queue, &mut first)?;
    queue.submit(kernels::wait_for_one(&mut second, &first))?;
    let last = queue.submit(kernels::wait_for_one(&mut third, &second))?;
    queue.submit(kernels::set(&mut unrelated, 64))?;
    assert!(matches!(last.wait(), Err(Error::Poisoned(_))));
    assert!([&first, &second, &third].into_iter().all(is_poisoned));
    assert_eq!(unrelated.read()?, [1; 64]);

    queue.submit(kernels::set(&mut first, 63))?;
    assert!(is_poisoned(&first));
    queue.submit(kernels::set(&mut first, 64))?;
    second.overwrite()?.fill(1);
    queue.submit(Command::fill(&mut third, 1))?;
    for cured in [first, second, third] {
        queue.submit(kernels::wait_for_one(&mut unrelated, &cured))?.wait()?;
    }
    Ok(())
}

fn the_queue_reports_what_nobody_collected(queue: &Queue) -> Result<()> {
    failing_gather(queue, &mut Buffer::zeroed(4))?;
    assert_eq!(panic_of(queue.wait())?.item, Some(2));
    queue.wait()?;
    panic_of(failing_gather(queue, &mut Buffer::zeroed(4))?.wait())?;
    queue.wait()
}
