//! Two different kernels that wait for each other. On two CUDA streams this can hang, because
//! nothing makes them run together; as roles of one `concurrent` step they must.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use warpweft::{Buffer, Queue};

mod kernels {
    use warpweft::prelude::*;

    const CALL: usize = 0;
    const REPLY: usize = 1;

    fn caller(line: Signals) -> u32 {
        line.set(CALL, 41);
        line.wait(REPLY, 1)
    }

    fn responder(line: Signals) {
        line.set(REPLY, line.wait(CALL, 1) + 1);
    }

    command_group! {
        pub fn handshake(reply: &mut [u32]) {
            let mut line = temp::<u32>(2);
            concurrent(role(|| reply[0] = caller(signals(line))), role(|| responder(signals(line))));
        }
    }
}

fn main() -> ExitCode {
    warpweft_examples::report(run())
}

fn run() -> Result<()> {
    let (queue, mut reply) = (Queue::new()?, Buffer::zeroed(1));
    println!("device: {}", queue.device());
    queue.submit(kernels::handshake(&mut reply))?;
    ensure!(reply.read()? == [42], "the reply is {:?}", reply.read()?);
    println!("passed");
    Ok(())
}
