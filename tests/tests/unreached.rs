//! Code that would not run cannot fail a submission, and code that would still does.

use warpweft::{Buffer, Command, Error, Queue, Result};
use warpweft_tests::{each_plan, on_all_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        pub fn counted(v: &mut [u32], trips: u32, d: u32) {
            for _ in 0..trips {
                let step = 100 / d;
                parallel_for(v.len(), |i| v[i] += step);
            }
        }

        /// Only the place that `v[0]` names divides by `d`.
        pub fn places(v: &mut [u32], d: u32) {
            let place = v[0];
            let mut k = 0;
            while place == 1 && k < 2 {
                let step = 100 / d;
                parallel_for(v.len(), |i| v[i] += step);
                k += 1;
            }
            if place == 2 {
                fill(v, 200 / d);
            } else if place != 3 {
                v[1] = 7;
            } else {
                fill(v, 300 / d);
            }
            for _ in 0..2 {
                if place != 4 {
                    break;
                }
                fill(v, 400 / d);
            }
        }

        pub fn scratch(v: &mut [u32], trips: u32, len: usize) {
            let n = len;
            for _ in 0..trips {
                let mut t = temp::<u32>(n);
                parallel_for(n, |i| t[i] = i as u32);
                v[1] = t[n / 2];
            }
            if v[0] == 1 {
                let mut t = temp::<u32>(n);
                parallel_for(n, |i| t[i] = 2 * i as u32);
                v[1] = t[n / 2];
            }
        }

        /// The loop renames `t`, over all of it or only its start.
        pub fn renamed(v: &mut [u32], len: usize) {
            let n = len;
            if v[0] == 1 {
                let (mut t, mut next) = (temp::<u32>(n), temp::<u32>(n));
                for _ in 0..3 {
                    parallel_for(n, |i| next[i] = t[(i + 1) % n] + 1);
                    parallel_for(n, |i| t[i] = next[i]);
                }
                v[1] = t[0];
            }
            if v[0] == 2 {
                let (mut t, mut next) = (temp::<u32>(n), temp::<u32>(2));
                parallel_for(n, |i| t[i] = 10);
                for _ in 0..3 {
                    parallel_for(2, |i| next[i] = t[i + 1] + 1);
                    parallel_for(2, |i| t[i] = next[i]);
                }
                v[1] = t[0] + t[n - 1];
            }
        }

        pub fn lengths(v: &mut [u32], short: &[u32], trips: u32) {
            for _ in 0..trips {
                parallel_for(v.len(), |i| v[i] += short[i]);
            }
            while v[0] == 1 {
                parallel_for(v.len(), |i| v[i] = short[i]);
            }
            if v[0] == 2 {
                copy(short, v);
            }
        }

        pub fn calls(v: &mut [u32], d: u32) {
            if v[0] == 1 {
                run(counted(v, 1, d));
            }
            run(places(v, d));
        }

        pub fn and_scan(x: &[u32], out: &mut [u32], wanted: bool) -> bool {
            wanted && scan(x.len(), out, |i| x[i]) > 0
        }

        pub fn or_scan(x: &[u32], out: &mut [u32]) -> bool {
            x[0] == 0 || x[1] == 1 && scan(x.len(), out, |i| x[i]) > 0
        }

        pub fn halves(v: &mut [u32], limit: u32) -> u32 {
            let mut k = 0;
            while k < limit && sum(v.len(), |i| { v[i] /= 2; v[i] }) > 0 {
                k += 1;
            }
            k
        }
    }
}

on_all_devices!(
    a_loop_with_no_trips_computes_nothing,
    only_the_place_that_is_reached_fails,
    a_temporary_that_is_not_reached_takes_no_memory,
    nor_does_one_that_is_renamed,
    lengths_matter_only_where_they_are_used,
    a_call_fails_only_if_it_is_made,
    steps_short_circuit,
);

type Group<'g> = &'g dyn Fn(&mut Buffer<u32>) -> Command<'_>;

/// What `group` makes of `[first, 0, 0]`, which must be the same under each plan.
fn outcome(queue: &Queue, first: u32, group: Group) -> Result<Result<Vec<u32>>> {
    let mut outcomes = Vec::new();
    each_plan(queue, |plan| {
        let mut v = Buffer::from(vec![first, 0, 0]);
        let ended = match queue.submit(group(&mut v).plan(plan)) {
            Err(refusal @ Error::Unsupported(_)) => return Err(refusal),
            submitted => submitted.and_then(|event| event.wait()),
        };
        outcomes.push(ended.and_then(|()| Ok(v.read()?.to_vec())));
        Ok(())
    })?;
    outcomes.dedup();
    assert_eq!(outcomes.len(), 1, "{outcomes:?}");
    Ok(outcomes.remove(0))
}

/// The text of the line at which it divided by zero.
fn division(outcome: Result<Vec<u32>>) -> Result<&'static str> {
    let panic = panic_of(outcome)?;
    assert_eq!((&*panic.message, panic.item), ("attempt to divide by zero", None));
    Ok(include_str!("unreached.rs").lines().nth(panic.line as usize - 1).unwrap().trim())
}

fn a_loop_with_no_trips_computes_nothing(queue: &Queue) -> Result<()> {
    assert_eq!(outcome(queue, 5, &|v| kernels::counted(v, 0, 0))??, [5, 0, 0]);
    assert_eq!(outcome(queue, 5, &|v| kernels::counted(v, 2, 10))??, [25, 20, 20]);
    let failed = outcome(queue, 5, &|v| kernels::counted(v, 1, 0))?;
    assert_eq!(division(failed)?, "let step = 100 / d;");
    Ok(())
}

fn only_the_place_that_is_reached_fails(queue: &Queue) -> Result<()> {
    assert_eq!(outcome(queue, 0, &|v| kernels::places(v, 0))??, [0, 7, 0]);
    let right = [[21, 7, 20], [20; 3], [30; 3], [40; 3]];
    for (place, right) in (1..).zip(right) {
        let line = division(outcome(queue, place, &|v| kernels::places(v, 0))?)?;
        assert!(line.contains(&format!("{place}00 / d")), "{line}");
        assert_eq!(outcome(queue, place, &|v| kernels::places(v, 10))??, right);
    }
    Ok(())
}

fn a_temporary_that_is_not_reached_takes_no_memory(queue: &Queue) -> Result<()> {
    for len in [1 << 50, usize::MAX] {
        assert_eq!(outcome(queue, 0, &|v| kernels::scratch(v, 0, len))??, [0; 3]);
        let failed = outcome(queue, 1, &|v| kernels::scratch(v, 0, len))?;
        assert!(matches!(failed, Err(Error::OutOfMemory { .. })), "{failed:?}");
    }
    assert_eq!(outcome(queue, 0, &|v| kernels::scratch(v, 1, 10))??, [0, 5, 0]);
    assert_eq!(outcome(queue, 1, &|v| kernels::scratch(v, 0, 10))??, [1, 10, 0]);
    Ok(())
}

fn nor_does_one_that_is_renamed(queue: &Queue) -> Result<()> {
    let notes = kernels::renamed::schedule().notes;
    assert_eq!(
        notes.iter().filter(|note| note.starts_with("`t` is renamed")).count(),
        2,
        "{notes:?}"
    );
    assert_eq!(outcome(queue, 0, &|v| kernels::renamed(v, 1 << 50))??, [0; 3]);
    for (place, right) in [(1, 3), (2, 22)] {
        let failed = outcome(queue, place, &|v| kernels::renamed(v, 1 << 50))?;
        assert!(matches!(failed, Err(Error::OutOfMemory { .. })), "{failed:?}");
        assert_eq!(outcome(queue, place, &|v| kernels::renamed(v, 10))??, [place, right, 0]);
    }
    Ok(())
}

fn lengths_matter_only_where_they_are_used(queue: &Queue) -> Result<()> {
    let short = &*Box::leak(Box::new(Buffer::from(vec![9])));
    assert_eq!(outcome(queue, 0, &|v| kernels::lengths(v, short, 0))??, [0; 3]);
    for (first, trips) in [(0, 1), (1, 0), (2, 0)] {
        let failed = outcome(queue, first, &|v| kernels::lengths(v, short, trips))?;
        assert!(
            matches!(&failed, Err(Error::Length(it)) if it.to_string().contains("`short`")),
            "{failed:?}"
        );
    }
    Ok(())
}

fn a_call_fails_only_if_it_is_made(queue: &Queue) -> Result<()> {
    assert_eq!(outcome(queue, 0, &|v| kernels::calls(v, 0))??, [0, 7, 0]);
    assert_eq!(division(outcome(queue, 1, &|v| kernels::calls(v, 0))?)?, "let step = 100 / d;");
    assert_eq!(division(outcome(queue, 2, &|v| kernels::calls(v, 0))?)?, "fill(v, 200 / d);");
    Ok(())
}

fn steps_short_circuit(queue: &Queue) -> Result<()> {
    for wanted in [false, true] {
        let (x, mut out) = (Buffer::from(vec![2, 1]), Buffer::from(vec![9, 9]));
        assert_eq!(queue.submit(kernels::and_scan(&x, &mut out, wanted))?.wait()?, wanted);
        assert_eq!(out.read()?, if wanted { [0, 2] } else { [9, 9] });
    }
    for (x, result, right) in
        [([0, 1], true, [9, 9]), ([2, 0], false, [9, 9]), ([2, 1], true, [0, 2])]
    {
        let (x, mut out) = (Buffer::from(&x[..]), Buffer::from(vec![9, 9]));
        assert_eq!(queue.submit(kernels::or_scan(&x, &mut out))?.wait()?, result);
        assert_eq!(out.read()?, right);
    }
    each_plan(queue, |plan| {
        for (limit, trips, left) in [(0, 0, 64), (2, 2, 16), (99, 6, 0)] {
            let mut v = Buffer::from(vec![64; 40]);
            assert_eq!(queue.submit(kernels::halves(&mut v, limit).plan(plan))?.wait()?, trips);
            assert_eq!(v.read()?, [left; 40]);
        }
        Ok(())
    })
}
