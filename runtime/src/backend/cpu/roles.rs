//! The roles of a concurrent step, each on a thread of its own.

use std::sync::OnceLock;
use std::thread;

use super::first_panic::FirstPanic;
use crate::launch::panics::{self, Caught};
use crate::submit::pools::WORKER_STACK_BYTES;

/// No role starts until all have a thread, so none can wait for one that will never run.
pub fn together(roles: usize, work: &(dyn Fn(usize) + Sync)) {
    let (all_started, panic) = (OnceLock::new(), FirstPanic::default());
    let play = |role| {
        if *all_started.wait() {
            panic.run(role, || work(role));
        }
    };
    let started = thread::scope(|scope| {
        let started = (0..roles).try_for_each(|role| {
            thread::Builder::new()
                .stack_size(WORKER_STACK_BYTES)
                .spawn_scoped(scope, move || play(role))
                .map(drop)
        });
        all_started.get_or_init(|| started.is_ok());
        started
    });
    if let Err(error) = started {
        panics::resume(Caught {
            file: file!().into(),
            line: line!(),
            message: format!("cannot start a thread for each role: {error}"),
            was_released: false,
        });
    }
    panic.resume();
}
