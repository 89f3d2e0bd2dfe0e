//! Which panic is reported, where threads share some work.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use warpweft_device::cpu::watching;

use crate::launch::panics::{Caught, catch, resume};

/// The panic of the lowest-numbered part of some work that threads share.
#[derive(Default)]
pub struct FirstPanic {
    lowest: Mutex<Option<(usize, Caught)>>,
    has_panicked: AtomicBool,
}

impl FirstPanic {
    /// Runs the part with this `number`. Its open loops end once another part has panicked.
    pub fn run(&self, number: usize, part: impl FnOnce()) {
        if let Err(caught) = catch(|| watching(&self.has_panicked, part))
            && !caught.was_released
        {
            self.has_panicked.store(true, Ordering::Relaxed);
            let mut lowest = self.lowest.lock();
            if lowest.as_ref().is_none_or(|(known, _)| number < *known) {
                *lowest = Some((number, caught));
            }
        }
    }

    /// Carries on with it, if there was one.
    pub fn resume(&self) {
        let lowest = self.lowest.lock().take();
        if let Some((_, caught)) = lowest {
            resume(caught);
        }
    }
}
