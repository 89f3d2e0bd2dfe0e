//! Runs finished PTX on the CPU, so that tests need no GPU.
//!
//! It is strict where a GPU is lenient or dies: an access that is out of bounds or misaligned is an
//! error, and memory and registers that nothing has written hold garbage. It is also unkind about
//! order. A thread runs for as long as it can before the next starts, and a kernel can be run up to
//! its wait before its predecessor has begun.

mod arithmetic;
mod collectives;
mod memory;
mod program;
mod thread;

use anyhow::{Context, Result, bail, ensure};

pub use memory::Host;
use memory::SharedMemory;
pub use program::{Kernel, Program};
use thread::{Environment, State, Thread};

/// The shape of a launch, and what it is given.
#[derive(Clone)]
pub struct Launch {
    pub kernel: Kernel,
    pub blocks: u32,
    pub threads: u32,
    pub shared_bytes: u32,
    pub parameter: Vec<u8>,
}

/// How the machine behaves.
#[derive(Clone, Copy)]
pub struct Machine {
    /// How many blocks run at once.
    pub resident_blocks: usize,
    /// What a thread's calls may take, beyond what the assembler can count.
    pub stack_bytes: u32,
    /// Whether the last thread of a block goes first.
    pub is_reversed: bool,
    /// A launch that takes more instructions is taken to hang.
    pub most_steps: u64,
}

/// A launch that has started.
pub struct Grid<'a> {
    program: &'a Program,
    launch: &'a Launch,
    machine: Machine,
    running: Vec<Block>,
    started: u32,
    steps: u64,
}

struct Block {
    number: u32,
    threads: Vec<Thread>,
    shared: SharedMemory,
}

impl<'a> Grid<'a> {
    pub fn new(program: &'a Program, launch: &'a Launch, machine: Machine) -> Result<Self> {
        let most_threads = program.signature(launch.kernel).most_threads.unwrap_or(1024);
        ensure!(
            launch.blocks > 0 && (1..=most_threads).contains(&launch.threads),
            "the launch has an invalid shape"
        );
        Ok(Self { program, launch, machine, running: Vec::new(), started: 0, steps: 0 })
    }

    /// Runs what can run while the kernel before has not ended.
    pub fn run_ahead(&mut self, host: &mut dyn Host) -> Result<()> {
        // Threads that spin would go on for ever.
        const ROUNDS: usize = 8;
        (0..ROUNDS).try_for_each(|_| self.round(host, false).map(drop))?;
        ensure!(!self.running.is_empty(), "`{}` ended before its predecessor", self.name());
        Ok(())
    }

    pub fn finish(&mut self, host: &mut dyn Host) -> Result<()> {
        while !self.running.is_empty() || self.started < self.launch.blocks {
            if !self.round(host, true)? {
                bail!("in `{}`, threads wait for each other at different barriers", self.name());
            }
            ensure!(self.steps < self.machine.most_steps, "`{}` does not end", self.name());
        }
        Ok(())
    }

    fn name(&self) -> &'a str {
        &self.program.signature(self.launch.kernel).name
    }

    /// Gives each thread a turn, and says whether any could run.
    fn round(&mut self, host: &mut dyn Host, may_pass_wait: bool) -> Result<bool> {
        let (program, launch, machine, name) =
            (self.program, self.launch, self.machine, self.name());
        while self.running.len() < machine.resident_blocks && self.started < launch.blocks {
            let threads =
                (0..launch.threads).map(|number| Thread::new(program, launch.kernel, number));
            let shared =
                SharedMemory::new(program.shared_layout(launch.kernel), launch.shared_bytes);
            self.running.push(Block { number: self.started, threads: threads.collect(), shared });
            self.started += 1;
        }
        let before = self.steps;
        for Block { number, threads, shared } in &mut self.running {
            let mut environment = Environment {
                program,
                launch,
                machine,
                block: *number,
                shared,
                host,
                may_pass_wait,
            };
            for turn in 0..threads.len() {
                let index = if machine.is_reversed { threads.len() - 1 - turn } else { turn };
                self.steps += threads[index]
                    .run(&mut environment)
                    .with_context(|| format!("in thread {index} of block {number} of `{name}`"))?;
            }
            collectives::resolve(threads, program);
        }
        self.running
            .retain(|block| block.threads.iter().any(|thread| thread.state != State::Ended));
        Ok(self.steps > before)
    }
}
