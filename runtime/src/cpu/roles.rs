//! The roles of a concurrent step, each on a thread of its own.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use warpweft_device::cpu::watching;

use super::panics::{self, Caught};
use crate::job::WORKER_STACK_BYTES;

/// No role starts until all have a thread, so none can wait for one that will never run.
pub fn together(roles: usize, work: &(dyn Fn(usize) + Sync)) {
    let (all_started, panic) = (OnceLock::new(), parking_lot::Mutex::new(None));
    let has_panicked = AtomicBool::new(false);
    let play = |role| {
        if *all_started.wait()
            && let Err(caught) = panics::catch(|| watching(&has_panicked, || work(role)))
            && !caught.was_released
        {
            let mut lowest = panic.lock();
            if lowest.as_ref().is_none_or(|(earlier, _)| role < *earlier) {
                *lowest = Some((role, caught));
            }
            has_panicked.store(true, Ordering::Relaxed);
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
    let refused = started.err().map(|error| Caught {
        file: file!().into(),
        line: line!(),
        message: format!("cannot start a thread for each role: {error}"),
        was_released: false,
    });
    if let Some(caught) = refused.or(panic.into_inner().map(|(_, caught)| caught)) {
        panics::resume(caught);
    }
}
