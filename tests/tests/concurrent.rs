//! Roles that wait for each other.

use warpweft::{Buffer, Error, Queue, Result};
use warpweft_tests::{each_plan, on_both_devices, panic_of};

mod kernels {
    use core::time::Duration;

    use warpweft::prelude::*;

    fn answer(line: Signals, rounds: u32) {
        for round in 1..=rounds {
            line.wait(0, round);
            line.add(2, line.get(3));
            line.set(1, round);
        }
    }

    command_group! {
        pub fn ping_pong(rounds: u32, repeats: u32) -> u32 {
            let mut total = 0;
            for _ in 0..repeats {
                let mut line = temp::<u32>(4);
                concurrent(
                    role(|| answer(signals(line), rounds)),
                    role(|| {
                        for round in 1..=rounds {
                            signals(line).set(3, 10 * round);
                            signals(line).set(0, round);
                            signals(line).wait(1, round);
                        }
                    }),
                );
                total += line[2];
            }
            total
        }

        pub fn meet(seen: &mut [u32], n: usize, victim: usize) {
            let mut count = temp::<u32>(1);
            concurrent(roles(n, |i| {
                assert!(i != victim, "this role never arrives");
                signals(count).add(0, 1);
                seen[i] = signals(count).wait(0, n as u32);
            }));
        }

        pub fn spin_in_vain(flag: &mut [u32]) {
            concurrent(
                role(|| while signals(flag).get(0) == 0 {}),
                role(|| while signals(flag).add(0, 0) == 0 {}),
                role(|| while signals(flag).wait_within(0, 1, Duration::ZERO).is_none() {}),
                role(|| assert!(signals(flag).get(0) == 1, "nobody sets it")),
            );
        }

        pub fn deadlines(outcome: &mut [u32]) {
            let mut flags = temp::<u32>(2);
            concurrent(
                role(|| {
                    outcome[0] = signals(flags).wait_within(0, 1, Duration::from_millis(5)).unwrap_or(100);
                    outcome[1] = signals(flags).wait_within(1, 1, Duration::from_secs(60)).unwrap_or(100);
                }),
                role(|| signals(flags).set(1, 3)),
            );
        }
    }
}

on_both_devices!(
    roles_pass_messages,
    many_roles_meet,
    too_many_roles_are_refused,
    a_panic_releases_the_other_roles,
    a_panic_releases_roles_that_spin,
    a_wait_can_have_a_deadline
);

fn roles_pass_messages(queue: &Queue) -> Result<()> {
    each_plan(queue, |plan| {
        for repeats in [1, 40] {
            assert_eq!(
                queue.submit(kernels::ping_pong(4, repeats).plan(plan))?.wait()?,
                100 * repeats
            );
        }
        Ok(())
    })
}

/// Two at once, each of which needs the whole device.
fn many_roles_meet(queue: &Queue) -> Result<()> {
    for n in [0, 1, queue.device().properties().resident_blocks] {
        let mut seen = [Buffer::zeroed(n), Buffer::zeroed(n)];
        seen.iter_mut().try_for_each(|seen| queue.submit(kernels::meet(seen, n, n)).map(drop))?;
        assert_eq!([seen[0].read()?, seen[1].read()?], [&vec![n as u32; n]; 2]);
    }
    Ok(())
}

fn too_many_roles_are_refused(queue: &Queue) -> Result<()> {
    let limit = queue.device().properties().resident_blocks;
    let refusal =
        queue.submit(kernels::meet(&mut Buffer::zeroed(limit + 1), limit + 1, 0)).unwrap_err();
    assert!(
        matches!(&refusal, Error::Unsupported(text) if text.to_string().ends_with(&format!("limit is {limit}"))),
        "{refusal}"
    );
    assert!(matches!(
        queue.submit(kernels::meet(&mut Buffer::zeroed(2), 3, 9)),
        Err(Error::Length(_))
    ));
    Ok(())
}

fn a_panic_releases_the_other_roles(queue: &Queue) -> Result<()> {
    let error = queue.submit(kernels::meet(&mut Buffer::zeroed(40), 40, 17))?.wait().unwrap_err();
    assert!(
        matches!(&error, Error::Panic(panic) if panic.item == Some(17) && panic.message == "this role never arrives"),
        "{error}"
    );
    Ok(())
}

fn a_panic_releases_roles_that_spin(queue: &Queue) -> Result<()> {
    let outcome = queue.submit(kernels::spin_in_vain(&mut Buffer::zeroed(1)))?.wait();
    assert_eq!(panic_of(outcome)?.message, "nobody sets it");
    Ok(())
}

fn a_wait_can_have_a_deadline(queue: &Queue) -> Result<()> {
    let mut outcome = Buffer::zeroed(2);
    queue.submit(kernels::deadlines(&mut outcome))?;
    assert_eq!(outcome.read()?, [100, 3]);
    Ok(())
}
