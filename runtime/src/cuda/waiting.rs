//! Waiting for launches: by the thread that wants one, or by a watcher on behalf of callbacks.

use std::cell::LazyCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Gpu, Lane};
use crate::task::Failure;

/// A waiter spins this long, as CUDA's own waits do, and then starts to nap.
const SPIN: Duration = Duration::from_millis(20);
const NAP: Duration = Duration::from_micros(50);
/// How long a waiter keeps its core before it lets other threads in between looks.
const SELFISH: Duration = Duration::from_micros(100);
/// How often to ask the driver whether the context is still alive.
const HEALTH_CHECK: Duration = Duration::from_millis(10);
/// How often the watcher looks while nobody is waiting, and how long it stays with nothing to watch.
const ROUND: Duration = Duration::from_millis(10);
const IDLE_ROUNDS: usize = 100;

/// Names one launch.
#[derive(Clone)]
pub struct Ticket {
    pub(super) gpu: Arc<Gpu>,
    pub lane: usize,
    pub sequence: u64,
}

impl Ticket {
    /// Finishes the launch's task if it has reported.
    pub fn collect(&self) {
        if self.gpu.lanes[self.lane].reports.has(self.sequence) {
            self.gpu.lanes.collect();
        }
    }

    pub fn wait_until(&self, is_finished: impl Fn() -> bool) {
        let started = Instant::now();
        let mut next_check = HEALTH_CHECK;
        self.collect();
        while !is_finished() {
            let waited = started.elapsed();
            if waited > next_check {
                self.gpu.check_health(&self.gpu.lanes[self.lane]);
                next_check = waited + HEALTH_CHECK;
            }
            match waited {
                _ if waited < SELFISH => std::hint::spin_loop(),
                _ if waited < SPIN => thread::yield_now(),
                _ => thread::sleep(NAP),
            }
            // Callbacks may be waiting for other launches, if this is the watcher.
            self.gpu.lanes.collect();
        }
    }

    /// Makes sure that the task finishes promptly even if no thread waits for it.
    pub fn watch(&self) {
        self.gpu.watcher.is_urgent.store(true, Ordering::SeqCst);
        self.gpu.watcher.thread.lock().as_ref().map(Thread::unpark);
    }
}

impl Gpu {
    fn check_health(&self, lane: &Lane) {
        let health = self.scope.enter().and_then(|_current| lane.stream.check());
        if let Err(error) = health {
            self.lanes.collect();
            // A failure that nothing is given would be logged as one that nobody collected.
            let failure = LazyCell::new(|| error.into());
            self.lanes.iter().for_each(|lane| lane.abandon(|| Failure::clone(&failure)));
        }
    }
}

/// A thread that collects launches, so that their memory is freed and their waiters are told.
#[derive(Default)]
pub struct Watcher {
    is_running: AtomicBool,
    /// Whether a callback is waiting.
    is_urgent: AtomicBool,
    thread: Mutex<Option<Thread>>,
}

impl Watcher {
    /// Called after a lane has become busy.
    pub fn ensure_running(&self, gpu: &Arc<Gpu>) {
        if !self.is_running.load(Ordering::SeqCst) && !self.is_running.swap(true, Ordering::SeqCst)
        {
            let gpu = gpu.clone();
            match thread::Builder::new()
                .name("warpweft-watcher".into())
                .spawn(move || gpu.watcher.watch(&gpu))
            {
                Ok(handle) => *self.thread.lock() = Some(handle.thread().clone()),
                // The next launch tries again.
                Err(_) => self.is_running.store(false, Ordering::SeqCst),
            }
        }
    }

    fn watch(&self, gpu: &Gpu) {
        let busy_lane = || gpu.lanes.iter().find(|lane| lane.is_busy());
        let mut idle_rounds = 0;
        loop {
            // Whatever a callback waits for was launched before it said so.
            if self.is_urgent.swap(false, Ordering::SeqCst) {
                gpu.lanes.drain();
                continue;
            }
            thread::park_timeout(ROUND);
            gpu.lanes.collect();
            idle_rounds =
                busy_lane().inspect(|lane| gpu.check_health(lane)).map_or(idle_rounds + 1, |_| 0);
            if idle_rounds > IDLE_ROUNDS {
                // A launch that saw the flag still set has made its lane busy by now.
                self.is_running.store(false, Ordering::SeqCst);
                if busy_lane().is_none() || self.is_running.swap(true, Ordering::SeqCst) {
                    return;
                }
            }
        }
    }
}
