//! Waiting for launches: by the thread that wants one, or by a watcher on behalf of callbacks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Gpu, Lane};

/// A waiter spins this long, as CUDA's own waits do, and then starts to nap.
const SPIN: Duration = Duration::from_millis(20);
const NAP: Duration = Duration::from_micros(50);
/// How often to ask the driver whether the context is still alive.
const HEALTH_CHECK: Duration = Duration::from_millis(10);
/// How often the watcher looks while nobody is waiting, and how long it stays with nothing to watch.
const ROUND: Duration = Duration::from_millis(5);
const IDLE_ROUNDS: usize = 200;

/// Names one launch.
#[derive(Clone)]
pub struct Ticket {
    pub(super) gpu: Arc<Gpu>,
    pub(super) lane: Arc<Lane>,
    pub(super) sequence: u64,
}

impl Ticket {
    /// Finishes the launch's task if it has reported.
    pub fn collect(&self) {
        if self.lane.has_finished(self.sequence) {
            self.gpu.lanes.lock().collect();
        }
    }

    pub fn wait_until(&self, mut is_finished: impl FnMut() -> bool) {
        self.gpu.poll(&self.lane, || {
            self.collect();
            is_finished()
        });
    }

    /// Makes sure that the task finishes promptly even if no thread waits for it.
    pub fn watch(&self) {
        self.gpu.watcher.is_urgent.store(true, Ordering::SeqCst);
        self.gpu.watcher.thread.lock().as_ref().map(Thread::unpark);
    }
}

impl Gpu {
    pub(super) fn wait_until(&self, lane: &Lane, mut is_over: impl FnMut() -> bool) {
        self.poll(lane, || {
            self.lanes.lock().collect();
            is_over()
        });
    }

    fn poll(&self, lane: &Lane, mut is_over: impl FnMut() -> bool) {
        let started = Instant::now();
        let mut next_check = HEALTH_CHECK;
        while !is_over() {
            let waited = started.elapsed();
            if waited > next_check {
                self.check_health(lane);
                next_check = waited + HEALTH_CHECK;
            }
            if waited < SPIN { thread::yield_now() } else { thread::sleep(NAP) }
        }
    }

    fn check_health(&self, lane: &Lane) {
        let health = self.scope.enter().and_then(|_current| lane.stream.check());
        if let Err(error) = health {
            self.lanes.lock().abandon(error);
        }
    }
}

/// A thread that collects launches, so that their memory is freed and their waiters are told.
#[derive(Default)]
pub struct Watcher {
    /// Changes only with the lanes locked.
    is_running: AtomicBool,
    /// Whether a callback is waiting.
    is_urgent: AtomicBool,
    thread: Mutex<Option<Thread>>,
}

impl Watcher {
    /// Called with the lanes locked.
    pub fn ensure_running(&self, gpu: &Arc<Gpu>) {
        if !self.is_running.load(Ordering::Relaxed) {
            let gpu = gpu.clone();
            // If no thread can be started, the next launch tries again.
            let spawned = thread::Builder::new()
                .name("warpweft-watcher".into())
                .spawn(move || gpu.watcher.watch(&gpu));
            self.is_running.store(spawned.is_ok(), Ordering::Relaxed);
            *self.thread.lock() = spawned.ok().map(|handle| handle.thread().clone());
        }
    }

    fn watch(&self, gpu: &Gpu) {
        let mut idle_rounds = 0;
        loop {
            let is_urgent = self.is_urgent.swap(false, Ordering::SeqCst);
            let mut lanes = gpu.lanes.lock();
            lanes.collect();
            let Some(lane) = lanes.busy_lane() else {
                idle_rounds += 1;
                if idle_rounds > IDLE_ROUNDS {
                    return self.is_running.store(false, Ordering::Relaxed);
                }
                drop(lanes);
                thread::park_timeout(ROUND);
                continue;
            };
            idle_rounds = 0;
            let running = is_urgent.then(|| lanes.running());
            drop(lanes);
            match running {
                // Whatever the callback waits for was launched no later than these.
                Some(tasks) => {
                    gpu.wait_until(&lane, || tasks.iter().all(|task| task.phase().is_finished()))
                }
                None => {
                    thread::park_timeout(ROUND);
                    gpu.check_health(&lane);
                }
            }
        }
    }
}
