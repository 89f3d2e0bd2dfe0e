//! Times Warpweft beside hand-written CUDA C++ and rayon. `docs/performance.md` has the method.

mod babelstream;
mod baselines;
mod foreign;
mod kernels;
mod multigrid;
mod npb;
mod pipeline;
mod plans;
mod report;
mod resubmit;
mod single;
mod solvers;
mod threaded;
mod transfers;
mod wave;
mod workloads;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use warpweft::{Device, Queue};

use report::Report;

#[derive(Parser)]
pub struct Options {
    /// Runs the measurements whose `workload/size/` contains one of these, or starts with what
    /// follows a `^`. Without any, runs all.
    filters: Vec<String>,
    /// Prints a JSON object for each measurement.
    #[arg(long)]
    json: bool,
    /// Also times every plan that is possible, as variant `plan-NAME`.
    #[arg(long)]
    plans: bool,
    /// Leaves out the CUDA C++ baselines.
    #[arg(long)]
    no_baselines: bool,
    /// Fails if there is no GPU.
    #[arg(long)]
    require_gpu: bool,
}

fn main() -> ExitCode {
    warpweft_examples::report(run(Options::parse()))
}

fn run(options: Options) -> Result<()> {
    let gpu = match Device::gpu() {
        Err(error) if options.require_gpu => return Err(error.into()),
        gpu => gpu.inspect_err(|error| eprintln!("skipping the GPU: {error}")).ok(),
    };
    if let Some(gpu) = gpu {
        let (queue, report) = (Queue::on(&gpu)?, Report::new(&options, &gpu));
        solvers::on_gpu(&queue, &report)?;
        pipeline::run(&queue, &report)?;
        foreign::run(&queue, &report)?;
        resubmit::run(&queue, &report)?;
        transfers::run(&queue, &report)?;
        workloads::run(&queue, &report)?;
        babelstream::run(&queue, &report)?;
        npb::run(&queue, &report)?;
        multigrid::run(&queue, &report)?;
        wave::run(&queue, &report)?;
    }
    if let Ok(cpu) = Device::cpu() {
        let (queue, report) = (Queue::on(&cpu)?, Report::new(&options, &cpu));
        solvers::on_cpu(&queue, &report)?;
        workloads::run(&queue, &report)?;
    }
    Ok(())
}
