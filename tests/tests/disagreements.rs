//! Safe code that makes two parts of a program disagree on what they share.

use std::any::Any;
use std::sync::Mutex;

use warpweft::{Buffer, Command, Error, Queue, Result};
use warpweft_tests::{is_gpu, on_all_devices, on_both_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    #[cfg(unix)]
    pub type Word = u8;
    #[cfg(not(unix))]
    pub type Word = u64;

    #[derive(Args)]
    pub struct Table<'a> {
        pub x: &'a [u8],
    }

    #[cfg(target_arch = "nvptx64")]
    use core::convert::identity as first_seen;

    #[cfg(not(target_arch = "nvptx64"))]
    use crate::first_seen;

    command_group! {
        pub fn sevens(v: &mut [Word]) {
            fill(v, 7);
        }

        pub fn shared_sevens(v: &mut [u8]) {
            teams(v.len(), 32, |i, team| v[i] = team.shared::<u8>(64 * size_of::<Word>(), |_| 7)[0]);
        }

        pub fn chunks_of_sevens(v: &mut [u8]) {
            parallel_for(v.len(), |i| v.chunk_mut(i, size_of::<Word>()).fill(7));
        }

        pub fn length(table: Table) -> usize {
            single_task(|| table.x.len())
        }

        pub fn first_length(table: Table) -> usize {
            run(length(first_seen(table)))
        }

        /// Each item has a NaN of its own.
        pub fn nans(agree: &mut [u32]) {
            teams(1, 32, |i, team| {
                let own = team.private(|k| f64::from_bits(f64::NAN.to_bits() | k as u64));
                let totals = [team.sum(&own, |x| x), team.min(&own, |x| x), team.max(&own, |x| x)];
                let seen = team.private(|_| totals.iter().fold(0, |seen, total| 64 * seen + total.to_bits() % 64));
                agree[i] = u32::from(team.min(&seen, |bits| bits) == team.max(&seen, |bits| bits));
            });
        }
    }
}

fn first_seen<T: Any + Copy + Send>(value: T) -> T {
    static KEPT: Mutex<Option<Box<dyn Any + Send>>> = Mutex::new(None);
    *KEPT.lock().unwrap().get_or_insert(Box::new(value)).downcast_ref().unwrap()
}

on_all_devices!(the_two_builds_on_a_type);
on_both_devices!(two_submissions_on_a_struct, a_teams_items_on_a_nan);

fn the_two_builds_on_a_type(queue: &Queue) -> Result<()> {
    let groups: [fn(&mut Buffer<u8>) -> Command<'_>; 3] =
        [|v| kernels::sevens(v), |v| kernels::shared_sevens(v), |v| kernels::chunks_of_sevens(v)];
    for group in groups {
        let mut v = Buffer::zeroed(100);
        match queue.submit(group(&mut v)) {
            Err(Error::NoGpuCode { reason, .. }) => {
                assert!(reason.contains("another size"), "{reason}")
            }
            outcome => assert!(outcome.is_ok() && !is_gpu(queue) && v.read()? == [7; 100]),
        }
    }
    Ok(())
}

fn two_submissions_on_a_struct(queue: &Queue) -> Result<()> {
    let length = |n| {
        queue.submit(kernels::first_length(kernels::TableArgs { x: &Buffer::zeroed(n) }))?.wait()
    };
    // The other device's test may have been the first.
    _ = length(1000);
    assert!(panic_of(length(1))?.message.contains("another submission"));
    Ok(())
}

fn a_teams_items_on_a_nan(queue: &Queue) -> Result<()> {
    let mut agree = Buffer::zeroed(1);
    queue.submit(kernels::nans(&mut agree))?;
    assert_eq!(agree.read()?, [1]);
    Ok(())
}
