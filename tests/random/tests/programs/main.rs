//! Random groups against their serial twins, under every plan.

mod serial;

use warpweft::{Buffer, Command, Plan, Queue, Result};
use warpweft_tests::{is_gpu, is_simulated, plans_that_run};

#[allow(unused, clippy::all, reason = "generated")]
mod groups {
    use warpweft::prelude::*;

    pub fn mix(first: u32, second: u32) -> u32 {
        (first ^ second.rotate_left(7)).wrapping_mul(0x9e37_79b1).wrapping_add(second)
    }

    /// A gather over a row of up to 20 entries, like a sparse product.
    pub fn walk(i: usize, table: &[u32], from: &[u32]) -> u32 {
        let end = table.len().min(i + table[i] as usize % 21);
        table[i..end].iter().fold(1, |total, at| mix(total, from[*at as usize]))
    }

    /// Follows `table` for as long as it leads downwards, in a loop that has no counter.
    pub fn descend(mut i: usize, table: &[u32], from: &[u32]) -> u32 {
        while (table[i] as usize) < i {
            i = table[i] as usize;
        }
        from[i]
    }

    include!(concat!(env!("OUT_DIR"), "/groups.rs"));
}

#[allow(unused, clippy::all, reason = "generated")]
mod twins {
    use crate::groups::{descend, mix, walk};
    use crate::serial::*;

    include!(concat!(env!("OUT_DIR"), "/twins.rs"));
}

type Twin = fn(&[u32], &mut [u32], &mut [u32], &mut [f64], usize, u32, u32) -> (u32, u32);
type Group = for<'a> fn(
    &'a Buffer<u32>,
    &'a mut Buffer<u32>,
    &'a mut Buffer<u32>,
    &'a mut Buffer<f64>,
    usize,
    u32,
    u32,
) -> Command<'a, (u32, u32)>;

/// Lengths and trip counts. The last three are for the larger resident kernels, and past them.
const CASES: [(usize, u32); 9] = [
    (1, 3),
    (5, 0),
    (37, 70),
    (700, 1),
    (1500, 2),
    (5003, 5),
    (70_001, 3),
    (140_001, 2),
    (300_007, 3),
];

/// `plans` are those that a GPU must not refuse for the smallest case, beyond those that it never may.
fn check(queue: &Queue, group: Group, twin: Twin, plans: &[Plan]) -> Result<()> {
    let most = match is_gpu(queue) {
        true if is_simulated(queue) => 2000,
        true => usize::MAX,
        false => 10_000,
    };
    for (n, trips) in CASES.into_iter().filter(|(n, _)| *n < most) {
        let mut random = fastrand::Rng::with_seed(n as u64);
        let mut values = |below: u32| -> Vec<u32> { (0..n).map(|_| random.u32(..below)).collect() };
        let (table, x, y) = (values(n as u32), values(u32::MAX), values(u32::MAX));
        let (w, m, salt) = (vec![0.5; n], random.usize(..=n), random.u32(..));
        let mut expected = (x.clone(), y.clone(), w.clone());
        let results =
            twin(&table, &mut expected.0, &mut expected.1, &mut expected.2, m, trips, salt);
        let table = Buffer::from(table);
        let ran = plans_that_run(queue, |plan| {
            let (mut x, mut y, mut w) =
                (Buffer::from(&x[..]), Buffer::from(&y[..]), Buffer::from(&w[..]));
            let got = queue
                .submit(group(&table, &mut x, &mut y, &mut w, m, trips, salt).plan(plan))?
                .wait()?;
            let agree = [
                got == results,
                x.read()? == expected.0,
                y.read()? == expected.1,
                w.read()? == expected.2,
            ];
            assert_eq!(
                agree, [true; 4],
                "results, x, y and w, for n = {n} and {trips} trips under plan {plan}"
            );
            Ok(())
        })?;
        if is_gpu(queue) && n == CASES[0].0 {
            assert!(plans.iter().all(|plan| ran.contains(plan)), "of {plans:?}, only {ran:?} ran");
        }
    }
    Ok(())
}

macro_rules! check_program {
    ($name:ident $(, $plan:ident)*) => {
        fn $name(queue: &Queue) -> Result<()> {
            check(queue, groups::$name, twins::$name, &[$(Plan::$plan),*])
        }
        warpweft_tests::on_all_devices!($name);
    };
}
include!(concat!(env!("OUT_DIR"), "/tests.rs"));
