//! Passes data round a ring of ranks and sums over them, checks what arrives, and times both.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use warpweft::{Buffer, Command, Handle, Queue};
use warpweft_mpi::{Halo, World};

mod kernels {
    use warpweft::prelude::*;
    use warpweft_mpi::{all_sum, exchange};

    command_group! {
        /// Moves `values` on by a rank in each round. It panics in round `fault`.
        pub fn rotate(
            world: &mut Handle<warpweft_mpi::World>, halo: &mut Handle<warpweft_mpi::Halo>,
            values: &mut [u64], rounds: u32, fault: u32,
        ) {
            let mut arrived = temp::<u64>(values.len());
            for round in 0..rounds {
                run(exchange::<u64>(world, halo, &values, &mut arrived));
                parallel_for(values.len(), |i| {
                    assert!(round != fault, "the planned fault");
                    values[i] = arrived[i] + 1;
                });
            }
        }

        /// Adds up `value`, and then each rank's remainder of the total, over and over.
        pub fn sums(world: &mut Handle<warpweft_mpi::World>, value: u64, rounds: u32) -> u64 {
            let mut total = value;
            for _ in 0..rounds {
                total = run(all_sum::<u64>(world, total % 1000 + value));
            }
            total
        }
    }
}

/// Prints the median microseconds of an exchange for each size in bytes, and of an all-reduce.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Makes a kernel panic on this rank, to show how the job ends.
    #[arg(long, value_name = "RANK")]
    fault: Option<usize>,
}

const LENGTHS: [usize; 3] = [1, 4096, 131_072];
const SAMPLES: usize = 5;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    warpweft_mpi::run(|queue, world| measure(queue, world, arguments))
}

fn measure(
    queue: &Queue,
    world: &mut Handle<World>,
    Arguments { rounds, fault }: Arguments,
) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let fault = if fault == Some(rank) { rounds / 2 } else { rounds };
    let report = |what: &str, mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        if rank == 0 {
            println!("{what}: {:.1}", times[SAMPLES / 2] * 1e6 / f64::from(rounds));
        }
    };
    if rank == 0 {
        println!(
            "device: {}\ntransport: {}",
            queue.device(),
            if world.uses_nccl() { "NCCL" } else { "MPI" }
        );
    }
    for len in LENGTHS {
        let wanted: Vec<_> = (0..len as u32).map(|key| ((rank + 1) % size, key)).collect();
        let (mut halo, keys) = Halo::new(world, &wanted)?;
        let first = |rank: usize, key: u32| (rank as u64) << 32 | u64::from(key);
        let mut values: Buffer<_> = keys.iter().map(|key| first(rank, *key)).collect();
        queue.submit(Command::prefetch(&values))?;
        let sample = |_| {
            Ok(queue
                .submit(kernels::rotate(world, &mut halo, &mut values, rounds, fault))?
                .duration()?
                .as_secs_f64())
        };
        report(&format!("exchange {}", 8 * len), (0..SAMPLES).map(sample).collect::<Result<_>>()?);
        let moves = SAMPLES * rounds as usize;
        let expected = keys.iter().map(|key| first((rank + moves) % size, *key) + moves as u64);
        ensure!(values.read()?.iter().copied().eq(expected), "the wrong values arrived");
    }
    let all = (1..=size as u64).sum::<u64>();
    let expected = (1..rounds).fold(2 * all, |total, _| total % 1000 * size as u64 + all);
    let sample = |_| {
        let event = queue.submit(kernels::sums(world, rank as u64 + 1, rounds))?;
        ensure!(event.wait()? == expected, "the sum is wrong");
        Ok(event.duration()?.as_secs_f64())
    };
    report("all-reduce", (0..SAMPLES).map(sample).collect::<Result<_>>()?);
    Ok(())
}
