//! A chain and a Y, each ordered in the three ways that SYCL offers.
//!
//! Here buffers always order the work, so an in-order queue and events can only add to that. They
//! are for orderings that no buffer implies.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use warpweft::{Buffer, Command, Event, Queue};

const N: usize = 1_000_003;

mod kernels {
    use warpweft::prelude::*;

    #[kernel]
    pub fn set(x: &mut u64, value: u64) {
        *x = value;
    }

    #[kernel]
    pub fn add(a: &mut u64, b: &u64) {
        *a += b;
    }

    command_group! {
        pub fn divided_sum(a: &[u64], divisor: u64) -> u64 {
            single_task(|| a.iter().sum::<u64>() / divisor)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    InOrder,
    Events,
    Buffers,
}

struct Submitter {
    queue: Queue,
    style: Style,
}

impl Submitter {
    fn submit<R>(&self, command: Command<R>, after: &[&Event]) -> warpweft::Result<Event<R>> {
        match self.style {
            Style::Events => self.queue.submit(command.depends_on_all(after.iter().copied())),
            Style::InOrder | Style::Buffers => self.queue.submit(command),
        }
    }

    fn chain(&self) -> warpweft::Result<u64> {
        let mut a = Buffer::zeroed(N);
        let filled = self.submit(kernels::set::over(N, &mut a, 1), &[])?;
        self.submit(kernels::divided_sum(&a, 1), &[&filled])?.wait()
    }

    fn y(&self) -> warpweft::Result<u64> {
        let (mut a, mut b) = (Buffer::zeroed(N), Buffer::zeroed(N));
        let left = self.submit(kernels::set::over(N, &mut a, 1), &[])?;
        let right = self.submit(kernels::set::over(N, &mut b, 2), &[])?;
        let joined = self.submit(kernels::add::over(N, &mut a, &b), &[&left, &right])?;
        self.submit(kernels::divided_sum(&a, 3), &[&joined])?.wait()
    }
}

fn main() -> ExitCode {
    warpweft_examples::report(run())
}

fn run() -> Result<()> {
    println!("device: {}\nn: {N}", Queue::new()?.device());
    for (style, name) in [
        (Style::InOrder, "an in-order queue"),
        (Style::Events, "events"),
        (Style::Buffers, "buffers alone"),
    ] {
        let queue = if style == Style::InOrder { Queue::new()?.in_order() } else { Queue::new()? };
        let submitter = Submitter { queue, style };
        let (chain, y) = (submitter.chain()?, submitter.y()?);
        println!("chain with {name}: {chain}\nY with {name}: {y}");
        ensure!([chain, y] == [N as u64; 2], "both should be {N}");
    }
    println!("passed");
    Ok(())
}
