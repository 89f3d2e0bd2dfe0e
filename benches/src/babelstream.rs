//! BabelStream's kernels, each submitted and waited for alone.

use anyhow::Result;
use bytemuck::bytes_of;
use warpweft::{Buffer, Command, Queue};
use warpweft_applications::kernels::babelstream::{START, add, copy, dot, mul, triad};

use crate::report::{Report, checksum, time_submissions};
use crate::{baselines, plans};

const SIZE: usize = 1 << 25;
const REPEATS: u32 = 20;

type Array = Buffer<f64>;

#[derive(Clone, Copy)]
enum Kernel {
    /// From two inputs, of which it may ignore the second, to an output.
    Map(for<'a> fn(&'a Array, &'a Array, &'a mut Array) -> Command<'a>),
    Dot,
}

const KERNELS: [(&str, Kernel); 5] = [
    ("babelstream-copy", Kernel::Map(|x, _, output| copy(x, output))),
    ("babelstream-mul", Kernel::Map(|x, _, output| mul(x, output))),
    ("babelstream-add", Kernel::Map(add)),
    ("babelstream-triad", Kernel::Map(triad)),
    ("babelstream-dot", Kernel::Dot),
];

pub fn run(queue: &Queue, report: &Report) -> Result<()> {
    for (name, kernel) in KERNELS.into_iter().filter(|(name, _)| report.wants(name, SIZE)) {
        let [x, y] = [START[0], START[1]].map(|start| Buffer::from(vec![start; SIZE]));
        let mut output = Buffer::zeroed(SIZE);
        let mut timings = plans::time(queue, report, |plan| match kernel {
            Kernel::Map(map) => {
                let (median_us, ()) = time_submissions(REPEATS, || {
                    queue.submit(map(&x, &y, &mut output).plan(plan))
                })?;
                Ok((median_us, checksum(output.read()?)))
            }
            Kernel::Dot => time_submissions(REPEATS, || queue.submit(dot(&x, &y).plan(plan))),
        })?;
        timings.extend(baselines::run(report, name, "f64", REPEATS, &[bytes_of(&SIZE)])?);
        report.print(name, SIZE, &timings, 1e-9)?;
    }
    Ok(())
}
