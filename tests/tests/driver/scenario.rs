//! Work that makes every kind of driver call.

use warpweft::{Buffer, Command, Error, Memory, Plan, Queue, Result};

use crate::kernels;

pub const LEN: usize = 3000;

/// `ones` is only read.
pub fn run(queue: &Queue, ones: &Buffer<u32>) -> Result<()> {
    let mut pinned = Buffer::allocate(queue.device(), Memory::Pinned, LEN)?;
    let mut managed = Buffer::allocate(queue.device(), Memory::Shared, LEN)?;
    let [mut first, mut second] = [(); 2].map(|()| Buffer::zeroed(LEN));
    managed.write()?.fill(5);
    queue.submit(Command::fill(&mut first, 1))?;
    queue.submit(kernels::foreign::ones(&mut second))?.wait()?;
    // These two take different lanes, and the next waits for both.
    queue.submit(kernels::climb(&mut first, 300).plan(Plan::Graph))?;
    queue.submit(kernels::climb(&mut second, 200))?;
    for with in [&second, ones, &managed] {
        queue.submit(kernels::add(&mut first, with))?;
    }
    queue.submit(kernels::add_on_the_host(&mut first))?;
    queue.submit(Command::copy(&first, &mut pinned))?;
    assert_eq!(pinned.read()?, [2 * (301 + 201 + 1 + 5 + 1); LEN]);
    match queue.submit(kernels::check(ones))?.wait() {
        Err(Error::Panic(panic)) => assert_eq!(panic.message, "it is 1"),
        outcome => return outcome.map(|()| panic!("the check passed")),
    }
    queue.wait()
}
