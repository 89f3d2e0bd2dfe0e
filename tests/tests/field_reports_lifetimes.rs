//! Faults that users of other GPU libraries have met, in how long memory and handles live.

use std::any::Any;
use std::mem;
use std::pin::pin;
use std::task::{Context, Waker};

use warpweft::{Buffer, Command, Memory, Queue, Result};
use warpweft_tests::{each_plan, on_both_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        pub fn advance(from: &[u32], to: &mut [u32]) {
            parallel_for(to.len(), |i| to[i] = from[(i + 1) % from.len()] + 1);
        }

        pub fn add_repeatedly(v: &mut [u32], x: &[u32], trips: u32) -> u32 {
            for _ in 0..trips {
                parallel_for(v.len(), |i| v[i] += x[x.len() - 1 - i]);
            }
            v[0]
        }

        /// Still running when the host has gone on.
        pub fn slow_copy(from: &[u32], to: &mut [u32]) {
            single_task(|| {
                let start = warpweft::clock();
                while (warpweft::clock() - start).as_millis() < 5 {}
                to.copy_from_slice(from);
            });
        }

        pub fn fail(v: &mut [u32]) {
            parallel_for(v.len(), |i| v[i] = 1 / v[i]);
        }
    }
}

on_both_devices!(
    buffers_swapped_on_the_host_are_swapped_in_the_next_submission,
    a_resubmission_leaves_the_heir_of_an_address_alone,
    dropping_or_forgetting_work_in_flight_is_harmless,
    handles_drop_in_any_order,
    an_error_stays_with_its_own_submission,
    waiting_with_a_slice_on_loan_does_not_hang,
    a_read_sees_the_latest_resubmission,
);

const LEN: usize = 3000;

fn all(value: u32) -> Buffer<u32> {
    vec![value; LEN].into()
}

fn buffers_swapped_on_the_host_are_swapped_in_the_next_submission(queue: &Queue) -> Result<()> {
    for steps in [0, 1, 2, 3, 1001] {
        let (mut now, mut next) = (Buffer::from_fn(50, |i| i as u32), Buffer::zeroed(50));
        for _ in 0..steps {
            queue.submit(kernels::advance(&now, &mut next))?;
            mem::swap(&mut now, &mut next);
        }
        let expected: Vec<_> = (0..50).map(|i| (i + steps) % 50 + steps).collect();
        assert_eq!(now.read()?, expected, "{steps} steps");
    }
    Ok(())
}

fn a_resubmission_leaves_the_heir_of_an_address_alone(queue: &Queue) -> Result<()> {
    let (ones, allocate) = (all(1), |len| Buffer::allocate(queue.device(), Memory::Device, len));
    each_plan(queue, |plan| {
        let add = |v: &mut _| queue.submit(kernels::add_repeatedly(v, &ones, 3).plan(plan))?.wait();
        for round in 0..20 {
            add(&mut allocate(LEN)?)?;
            // The first allocation since that one was freed is the likeliest to get its address.
            let (mut heir, mut other) = (allocate(LEN - round % 2)?, allocate(LEN)?);
            add(&mut other)?;
            assert_eq!(other.read()?, [3; LEN]);
            add(&mut heir)?;
            assert!(heir.read()?.iter().all(|value| *value == 3));
        }
        Ok(())
    })
}

fn dropping_or_forgetting_work_in_flight_is_harmless(queue: &Queue) -> Result<()> {
    let endings: [fn(Box<dyn Any>); 2] = [drop, mem::forget];
    for end in endings {
        let (from, mut middle, mut to) = (all(7), Buffer::zeroed(LEN), Buffer::zeroed(LEN));
        mem::forget(kernels::slow_copy(&from, &mut middle));
        let mut cancelled = queue.submit(kernels::slow_copy(&from, &mut middle))?;
        _ = pin!(&mut cancelled).poll(&mut Context::from_waker(Waker::noop()));
        let unpolled = queue.submit(kernels::slow_copy(&middle, &mut to))?;
        end(Box::new((cancelled, unpolled, from, middle)));

        // These would get the memory, had it been freed.
        let mut newcomers = [all(9), all(9)];
        for newcomer in &mut newcomers {
            queue.submit(Command::fill(newcomer, 8))?;
        }
        assert_eq!(to.read()?, [7; LEN]);
        assert_eq!([newcomers[0].read()?, newcomers[1].read()?], [[8; LEN]; 2]);
    }
    Ok(())
}

fn handles_drop_in_any_order(queue: &Queue) -> Result<()> {
    for order in 0..4 * 3 * 2 {
        let (own_queue, from, mut to) = (Queue::on(queue.device())?, all(order as u32), all(99));
        let mut middle = Buffer::allocate(queue.device(), Memory::Device, LEN)?;
        own_queue.submit(kernels::slow_copy(&from, &mut middle))?;
        let event = own_queue.submit(kernels::advance(&middle, &mut to))?;

        let mut handles: Vec<Box<dyn Any>> =
            vec![Box::new(own_queue), Box::new(from), Box::new(middle), Box::new(event)];
        let mut choices = order;
        for left in (1..=4).rev() {
            handles.remove(choices % left);
            choices /= left;
        }
        assert_eq!(queue.submit(kernels::add_repeatedly(&mut all(0), &all(2), 1))?.wait()?, 2);
        assert_eq!(to.read()?, [order as u32 + 1; LEN]);
    }
    queue.wait()
}

fn an_error_stays_with_its_own_submission(queue: &Queue) -> Result<()> {
    let (other_queue, ones, mut v) = (Queue::on(queue.device())?, all(1), all(0));
    let failed = queue.submit(kernels::fail(&mut all(0)))?;
    for (count, later) in (1..).zip([queue, &other_queue, queue]) {
        assert_eq!(later.submit(kernels::add_repeatedly(&mut v, &ones, 1))?.wait()?, count);
    }
    other_queue.wait()?;
    assert_eq!(panic_of(failed.wait())?.group, "fail");
    Ok(())
}

/// A use that conflicts with the loan does not compile.
fn waiting_with_a_slice_on_loan_does_not_hang(queue: &Queue) -> Result<()> {
    let (from, mut to, mut edited) = (all(4), all(0), all(5));
    queue.submit(kernels::slow_copy(&edited, &mut to))?;
    let (reading, writing) = (from.read()?, edited.write()?);
    queue.submit(kernels::add_repeatedly(&mut to, &from, 1))?.wait()?;
    queue.wait()?;
    writing[0] = reading[0];
    assert_eq!((to.read()?, edited.read()?[0]), (&[9; LEN][..], 4));
    Ok(())
}

fn a_read_sees_the_latest_resubmission(queue: &Queue) -> Result<()> {
    let ones = all(1);
    each_plan(queue, |plan| {
        let mut v = all(0);
        for round in 1..=100 {
            queue.submit(kernels::add_repeatedly(&mut v, &ones, 2).plan(plan))?;
            assert_eq!(v.read()?, [2 * round; LEN]);
        }
        Ok(())
    })
}
