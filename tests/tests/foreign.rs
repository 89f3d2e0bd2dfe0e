//! Foreign steps and handles. The driver's own copies and fills stand in for a library.

#![expect(unsafe_code, reason = "foreign steps cannot be checked")]

use std::sync::Mutex;

use warpweft::{Buffer, Device, Error, Handle, Queue, Result};
use warpweft_tests::library::{copy_words, fill_words, upload_words};
use warpweft_tests::{each_plan, on_both_devices, panic_of};

type Diary = Mutex<Vec<u32>>;

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        /// Adds one in each trip, and has a foreign step copy the result back in all but every third.
        pub fn count(v: &mut [u32], trips: u32) {
            let (n, mut next) = (v.len(), temp::<u32>(v.len()));
            for trip in 0..trips {
                parallel_for(n, |i| next[i] = v[n - 1 - i] + 1);
                if trip % 3 != 2 {
                    // SAFETY: both have `n` elements.
                    unsafe { foreign(|stream| crate::copy_words(stream, reads(next), writes(v), n)) }
                }
            }
        }

        pub fn swapped(v: &mut [u32], trips: u32) {
            let (n, mut next) = (v.len(), temp::<u32>(v.len()));
            for _ in 0..trips {
                // SAFETY: both have `n` elements.
                unsafe { foreign(|stream| crate::copy_words(stream, reads(v), writes(next), n)) }
                swap(v, next);
                parallel_for(n, |i| v[i] += 1);
            }
        }

        /// Each trip fills `v` with the number of times that the closure has run, and adds that up.
        pub fn uncaptured(diary: &mut Handle<crate::Diary>, v: &mut [u32], limit: u32) -> u32 {
            let mut total = 0;
            while total < limit {
                // SAFETY: the length is the buffer's.
                unsafe { foreign_uncaptured(|stream| crate::fill_words(stream, writes(v), crate::runs(&diary), v.len())) }
                total += sum(v.len(), |i| { assert!(v[i] < 9); v[i] });
            }
            total
        }

        pub fn uploads(limit: u32) -> u32 {
            let (mut total, mut words) = (0, temp::<u32>(3));
            while total < limit {
                // SAFETY: the lengths are equal.
                unsafe { foreign(|stream| crate::upload_words(stream, &[1, 2, 4], writes(words))) }
                total += sum(3, |i| core::mem::take(&mut words[i]));
            }
            total
        }

        pub fn fill_from(v: &mut [u32], at: usize, value: u32) {
            let (_, high) = v.split_at(at);
            // SAFETY: the length is the buffer's.
            unsafe { foreign(|stream| crate::fill_words(stream, writes(high), value, high.len())) }
        }

        pub fn fill_and_sum(v: &mut [u32], at: usize, value: u32) -> u32 {
            run(fill_from(v, at, value));
            sum(v.len(), |i| v[i])
        }

        pub fn failing(v: &mut [u32], panics: bool) {
            fill(v, 9);
            // SAFETY: enqueues nothing.
            unsafe { foreign(|_| if panics { panic!("on purpose") } else { Err("no licence".into()) }) }
        }

        pub fn note(diary: &mut Handle<crate::Diary>, entry: u32) {
            host_task(|| {
                std::thread::sleep(std::time::Duration::from_millis((3 - entry % 3).into()));
                diary.lock().unwrap().push(entry);
                assert!(entry != 100, "unlucky");
            });
        }

        pub fn note_three(diary: &mut Handle<crate::Diary>, first: u32) {
            run(note(diary, first));
            host_task(|| diary.lock().unwrap().push(first + 1));
            run(note(&mut diary, first + 2));
        }
    }
}

/// Counts one more.
fn runs(diary: &Diary) -> u32 {
    let mut entries = diary.lock().unwrap();
    entries.push(0);
    entries.len() as u32
}

warpweft_tests::on_all_devices!(an_uncaptured_step_runs_its_closure_each_time_until_a_fault);

fn an_uncaptured_step_runs_its_closure_each_time_until_a_fault(queue: &Queue) -> Result<()> {
    let (mut diary, mut v) = (Handle::new(Diary::default()), Buffer::zeroed(10));
    let mut run = |limit| queue.submit(kernels::uncaptured(&mut diary, &mut v, limit))?.wait();
    if !warpweft_tests::is_gpu(queue) {
        assert!(matches!(run(1), Err(Error::Unsupported(_))));
        return Ok(());
    }
    assert_eq!([run(55)?, run(55)?], [10 + 20 + 30, 40 + 50]);
    panic_of(run(u32::MAX))?;
    assert_eq!(runs(&diary), 10);
    Ok(())
}

fn gpu() -> Result<Queue> {
    Queue::on(&Device::gpu()?)
}

#[test]
#[ignore = "needs a GPU"]
fn foreign_steps_keep_their_place_in_loops_on_a_gpu() -> Result<()> {
    let queue = gpu()?;
    for (n, trips) in [(5, 0), (5, 1), (100_000, 7), (5, 131)] {
        each_plan(&queue, |plan| {
            let [mut counted, mut swapped] = [(); 2].map(|()| Buffer::zeroed(n));
            queue.submit(kernels::count(&mut counted, trips).plan(plan))?;
            queue.submit(kernels::swapped(&mut swapped, trips).plan(plan))?;
            assert!(
                counted.read()? == vec![trips - trips / 3; n] && swapped.read()? == vec![trips; n]
            );
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_loop_may_copy_from_pageable_memory_on_a_gpu() -> Result<()> {
    assert_eq!(gpu()?.submit(kernels::uploads(20))?.wait()?, 21);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn nothing_stays_frozen_in_a_capture_on_a_gpu() -> Result<()> {
    let (queue, mut buffers) = (gpu()?, [(); 2].map(|()| Buffer::zeroed(10)));
    for (round, at) in [0, 0, 0, 0, 3, 3, 9, 9].into_iter().enumerate() {
        let (v, value) = (&mut buffers[round % 2], round as u32 / 2 + 1);
        let kept: u32 = v.read()?[..at].iter().sum();
        assert_eq!(
            queue.submit(kernels::fill_and_sum(v, at, value))?.wait()?,
            kept + value * (10 - at as u32)
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_failed_capture_runs_nothing_on_a_gpu() -> Result<()> {
    let (queue, mut v) = (gpu()?, Buffer::from(vec![1, 2]));
    let error = queue.submit(kernels::failing(&mut v, false)).unwrap_err();
    assert!(
        matches!(&error, Error::Foreign(text) if text.to_string().ends_with(": no licence")),
        "{error}"
    );
    assert_eq!(panic_of(queue.submit(kernels::failing(&mut v, true)))?.message, "on purpose");
    assert_eq!(v.read()?, [1, 2]);
    Ok(())
}

#[test]
fn the_cpu_refuses_a_foreign_step_before_anything_runs() -> Result<()> {
    let (queue, mut v) = (Queue::on(&Device::cpu()?)?, Buffer::from(vec![1, 2]));
    let error = queue.submit(kernels::failing(&mut v, false)).unwrap_err().to_string();
    assert!(
        error.contains("foreign.rs:") && error.ends_with("a foreign step needs a GPU"),
        "{error}"
    );
    assert!(queue.submit(kernels::fill_and_sum(&mut v, 0, 3)).is_err());
    assert_eq!(v.read()?, [1, 2]);
    Ok(())
}

fn a_handle_orders_its_users(queue: &Queue) -> Result<()> {
    let mut diary = Handle::new(Diary::default());
    for first in [0, 3, 6] {
        queue.submit(kernels::note_three(&mut diary, first))?;
    }
    queue.wait()?;
    assert!(diary.lock().unwrap().iter().copied().eq(0..9));
    queue.submit(kernels::note_three(&mut diary, 9))?;
    drop(diary);
    queue.wait()
}

fn only_a_chained_handle_is_poisoned(queue: &Queue) -> Result<()> {
    let [mut plain, chained] = [(); 2].map(|()| Handle::new(Diary::default()));
    let outcomes = [&mut plain, &mut chained.chained()].map(|diary| {
        let failure = queue.submit(kernels::note(diary, 100))?;
        let next = queue.submit(kernels::note(diary, 1))?;
        panic_of(failure.wait()).and_then(|_| next.wait())
    });
    assert!(matches!(outcomes, [Ok(()), Err(Error::Poisoned(_))]), "{outcomes:?}");
    Ok(())
}

on_both_devices!(a_handle_orders_its_users, only_a_chained_handle_is_poisoned);
