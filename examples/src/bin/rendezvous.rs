//! Kernels that each add one to a counter, and wait until all have.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use warpweft::{Buffer, Queue};

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        /// Returns the counter.
        pub fn rendezvous(places: &mut [u32]) -> u32 {
            let n = places.len();
            let mut counter = temp::<u32>(1);
            concurrent(roles(n, |i| {
                places[i] = warpweft::multiprocessor();
                signals(counter).add(0, 1);
                signals(counter).wait(0, n as u32);
            }));
            counter[0]
        }
    }
}

/// Makes kernels wait for each other. More than the device can run at once are refused.
#[derive(Parser)]
struct Arguments {
    /// How many [default: the device's limit].
    #[arg(long, value_name = "N")]
    kernels: Option<usize>,
}

fn main() -> ExitCode {
    warpweft_examples::report(run(Arguments::parse()))
}

fn run(arguments: Arguments) -> Result<()> {
    let queue = Queue::new()?;
    let limit = queue.device().properties().resident_blocks;
    let kernels = arguments.kernels.unwrap_or(limit);
    println!("device: {}\nlimit: {limit}\nkernels: {kernels}", queue.device());

    let mut places = Buffer::zeroed(kernels);
    let counter = queue.submit(kernels::rendezvous(&mut places))?.wait()?;
    ensure!(counter as usize == kernels, "the counter reached {counter}");
    let mut seen = BTreeSet::new();
    match places.read()?.iter().find(|place| !seen.insert(**place)) {
        Some(place) => println!("shared: two kernels ran at once on multiprocessor {place}"),
        None => println!("shared: no, each kernel had a multiprocessor to itself"),
    }
    println!("passed");
    Ok(())
}
