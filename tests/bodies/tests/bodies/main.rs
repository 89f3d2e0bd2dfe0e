//! Random bodies of steps against their serial twins: in a `parallel_for`, a reduction, a team and a
//! loop, under every plan, with inputs that they accept and inputs that make them panic.

mod twin;

use warpweft::{Buffer, Command, Error, Plan, Queue, Result};
use warpweft_tests::{RESIDENT_PLANS, is_gpu, plans_that_run};

use groups::{Data, DataArgs, DataBuffers};
use twin::{Body, Form, Outcome};

#[allow(unused, clippy::all, reason = "generated")]
mod groups {
    use warpweft::prelude::*;

    pub const TEAMS: usize = 3;

    #[derive(Args)]
    pub struct Data<'a> {
        pub up: &'a [u32],
        pub keys: &'a [u32],
        pub bytes: &'a [u8],
        pub halves: &'a [u16],
        pub wide: &'a [u64],
        pub real: &'a [f32],
    }

    /// A slice, or shared memory.
    pub trait Words: core::ops::Index<usize, Output = u32> {}

    impl<X: core::ops::Index<usize, Output = u32> + ?Sized> Words for X {}

    pub fn mix(first: u32, second: u32) -> u32 {
        (first ^ second.rotate_left(7)).wrapping_mul(0x9e37_79b1).wrapping_add(second)
    }

    pub fn word(bytes: &[u8], at: usize) -> u32 {
        *bytemuck::try_from_bytes(&bytes[at..at + 4]).ok().expect("misaligned")
    }

    include!(concat!(env!("OUT_DIR"), "/groups.rs"));
}

type Group = for<'a> fn(
    DataArgs<'a>,
    &'a mut Buffer<u32>,
    &'a mut Buffer<u32>,
    u32,
    u32,
) -> Command<'a, u32>;

/// Lengths, each with its skew. One block takes them with one, two and four items for a thread.
const CASES: [(usize, u32); 7] =
    [(1, 0), (70, 0), (70, 1), (600, 0), (600, 1), (1100, 0), (1100, 1)];
const TRIPS: u32 = 3;

fn inputs(n: usize, random: &mut fastrand::Rng) -> DataBuffers {
    DataBuffers {
        // About one in eight is a root, and a path is a few steps long.
        up: (0..n)
            .map(|i| if random.u8(..8) == 0 { i as u32 } else { random.u32(..=i as u32) })
            .collect(),
        keys: (0..n).map(|_| random.u32(..n as u32)).collect(),
        bytes: (0..4 * n + 4).map(|_| random.u8(..)).collect(),
        halves: (0..n).map(|_| random.u16(..)).collect(),
        wide: (0..n).map(|_| random.u64(..)).collect(),
        real: (0..n).map(|_| random.f32() * 8.0 - 2.0).collect(),
    }
}

fn check(queue: &Queue, body: Body, stages: Group, trips: Group) -> Result<()> {
    for (n, skew) in CASES {
        let mut random = fastrand::Rng::with_seed(n as u64);
        let buffers = inputs(n, &mut random);
        let x: Vec<_> = (0..n).map(|_| random.u32(..)).collect();
        let DataBuffers { up, keys, bytes, halves, wide, real } = &buffers;
        let (up, keys, bytes) = (up.read()?, keys.read()?, bytes.read()?);
        let data = Data {
            up,
            keys,
            bytes,
            halves: halves.read()?,
            wide: wide.read()?,
            real: real.read()?,
        };
        let forms = [
            (Form::Each, stages, 0),
            (Form::Sum, stages, 1),
            (Form::Teams, stages, 2),
            (Form::Trips(TRIPS), trips, TRIPS),
        ];
        for (form, group, mode) in forms {
            let expected = twin::run(form, body, data, x.clone(), skew);
            assert!(skew > 0 || expected.is_ok(), "the generator wrote a panic: {expected:?}");
            let ran = plans_that_run(queue, |plan| {
                let (mut x, mut y) = (Buffer::from(&x[..]), Buffer::zeroed(n));
                let outcome = queue
                    .submit(group(buffers.args(), &mut x, &mut y, mode, skew).plan(plan))?
                    .wait();
                let case = format!("{form:?} with n = {n} and skew {skew}, under plan {plan}");
                match (outcome, &expected) {
                    (Ok(total), Ok(expected)) => {
                        let got = Outcome { total, x: x.read()?.into(), y: y.read()?.into() };
                        assert!(got == *expected, "{case}");
                    }
                    (Err(Error::Panic(panic)), Err(possible)) => {
                        let got = (panic.item, panic.line, panic.message);
                        assert!(
                            possible.contains(&got),
                            "{case}: {got:?}, and not such as {:?}",
                            possible[0]
                        );
                    }
                    (outcome, expected) => panic!(
                        "{case}: {outcome:?}, and not {:?}",
                        expected.as_ref().map(|it| it.total)
                    ),
                }
                Ok(())
            })?;
            let needed =
                if let Form::Trips(_) = form { &RESIDENT_PLANS[..] } else { &[Plan::Bundled] };
            assert!(
                !is_gpu(queue) || needed.iter().all(|plan| ran.contains(plan)),
                "{form:?} ran only under {ran:?}"
            );
        }
    }
    Ok(())
}

macro_rules! check_body {
    ($body:ident, $stages:ident, $trips:ident) => {
        fn $body(queue: &Queue) -> Result<()> {
            check(queue, groups::$body, groups::$stages, groups::$trips)
        }
        warpweft_tests::on_all_devices!($body);
    };
}
include!(concat!(env!("OUT_DIR"), "/tests.rs"));
