//! Two different busy kernels take as long as one, unless the queue is in order.

use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use warpweft::{Buffer, Queue};

mod kernels {
    use core::time::Duration;

    use warpweft::prelude::*;

    /// Applies `step` until the time is up.
    fn churn(milliseconds: u64, step: impl Fn(u64) -> u64) -> u64 {
        let (end, mut value) = (warpweft::clock() + Duration::from_millis(milliseconds), 1);
        while warpweft::clock() < end {
            value = step(value);
        }
        value
    }

    #[kernel]
    pub fn count(result: &mut u64, milliseconds: u64) {
        *result = churn(milliseconds, |value| value + 1);
    }

    #[kernel]
    pub fn scramble(result: &mut u64, milliseconds: u64) {
        *result = churn(milliseconds, |value| {
            value.wrapping_mul(6_364_136_223_846_793_005) ^ (value >> 29)
        });
    }

    command_group! {
        pub fn both(first: &mut [u64], second: &mut [u64], milliseconds: u64) {
            parallel_for(1, |i| count(&mut first[i], milliseconds));
            parallel_for(1, |i| scramble(&mut second[i], milliseconds));
        }
    }
}

/// Times two busy kernels against the length of one. Each first launch is inside its timing.
#[derive(Parser)]
struct Arguments {
    /// How long each kernel stays busy.
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..=60_000))]
    milliseconds: u64,
}

fn main() -> ExitCode {
    warpweft_examples::report(run(Arguments::parse()))
}

fn run(Arguments { milliseconds }: Arguments) -> Result<()> {
    let (queue, in_order) = (Queue::new()?, Queue::new()?.in_order());
    println!("device: {}", queue.device());
    let ratio = |queue: &Queue, as_one_group: bool| {
        let (mut first, mut second, started) =
            (Buffer::zeroed(1), Buffer::zeroed(1), Instant::now());
        if as_one_group {
            queue.submit(kernels::both(&mut first, &mut second, milliseconds))?;
        } else {
            queue.submit(kernels::count::over(1, &mut first, milliseconds))?;
            queue.submit(kernels::scramble::over(1, &mut second, milliseconds))?;
        }
        queue.wait().map(|()| started.elapsed().as_secs_f64() * 1e3 / milliseconds as f64)
    };
    let (separate, grouped) = (ratio(&queue, false)?, ratio(&queue, true)?);
    println!(
        "two submissions: {separate:.3}\none group: {grouped:.3}\nin order: {:.3}",
        ratio(&in_order, false)?
    );
    println!("ratio: {:.3}", separate.max(grouped));
    Ok(())
}
