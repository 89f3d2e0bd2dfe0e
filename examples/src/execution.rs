//! The options `--plan` and `--explain`, and a queue that obeys them.

use anyhow::Result;
use warpweft::{Command, Plan, Queue};

#[derive(Clone, Copy, clap::Args)]
pub struct Execution {
    /// Force a plan: graph, overlapped, bundled, resident, block or streaming on a GPU; serial, team or adaptive on the CPU.
    #[arg(long)]
    plan: Option<Plan>,
    /// Print the schedule and the choice of plan first.
    #[arg(long)]
    explain: bool,
}

pub struct Runner {
    queue: Queue,
    options: Execution,
}

impl Execution {
    /// Takes the best device, and prints its name.
    pub fn start(self) -> Result<Runner> {
        let queue = Queue::new()?;
        println!("device: {}", queue.device());
        Ok(Runner { queue, options: self })
    }
}

impl Runner {
    /// Prints how `command` would run, if the options ask for that.
    pub fn explain<R>(&self, command: Command<R>) -> Result<()> {
        if self.options.explain {
            print!("{}", self.queue.explain(command.plan(self.options.plan))?);
        }
        Ok(())
    }

    /// Submits `command`, and waits for its result.
    pub fn run<R>(&self, command: Command<R>) -> Result<R> {
        Ok(self.queue.submit(command.plan(self.options.plan))?.wait()?)
    }
}
