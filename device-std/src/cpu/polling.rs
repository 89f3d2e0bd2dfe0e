//! Ends a step's open loops once another thread of its stage has panicked.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{AtomicBool, Ordering};

use super::Context;

const TRIPS_PER_LOOK: u32 = 1024;

/// What a thread unwinds with when it stops because another has panicked.
pub struct Released;

std::thread_local! {
    /// The flag of the innermost [`watching`], or null.
    static WATCHED: Cell<*const AtomicBool> = const { Cell::new(ptr::null()) };
    static IS_RELEASED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, whose open loops unwind with [`Released`] once `has_panicked` is set.
pub fn watching<T>(has_panicked: &AtomicBool, work: impl FnOnce() -> T) -> T {
    struct Outer(*const AtomicBool);

    impl Drop for Outer {
        fn drop(&mut self) {
            WATCHED.set(self.0);
            IS_RELEASED.set(false);
        }
    }

    let _outer = Outer(WATCHED.replace(has_panicked));
    work()
}

/// Whether this thread is unwinding through no fault of its own.
#[cold]
pub(super) fn is_released() -> bool {
    IS_RELEASED.get()
}

/// Unwinds with [`Released`].
pub(super) fn give_up() -> ! {
    IS_RELEASED.set(true);
    std::panic::resume_unwind(std::boxed::Box::new(Released))
}

impl Context<'_> {
    /// Starts a trip round an open loop, which has made so many.
    #[inline(always)]
    pub fn poll(trips: &mut u32) {
        #[cold]
        fn look() {
            // SAFETY: `watching` keeps its flag borrowed for as long as it is the watched one.
            if unsafe { WATCHED.get().as_ref() }.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
                give_up();
            }
        }

        *trips = trips.wrapping_add(1);
        if trips.is_multiple_of(TRIPS_PER_LOOK) {
            look();
        }
    }
}
