//! Waiting for launches: by the thread that wants one, or by a watcher on behalf of callbacks.

use std::cell::LazyCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Stream, Streams};
use crate::submit::task::{Failure, InFlight, Ticket};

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

impl InFlight for Streams {
    fn look(&self, ticket: &Ticket) {
        if self.all[ticket.stream].reports.has(ticket.sequence) {
            self.collect();
        }
    }

    fn wait(&self, ticket: &Ticket, is_finished: &dyn Fn() -> bool) {
        let started = Instant::now();
        let mut next_check = HEALTH_CHECK;
        self.look(ticket);
        while !is_finished() {
            let waited = started.elapsed();
            if waited > next_check {
                self.check_health(&self.all[ticket.stream]);
                next_check = waited + HEALTH_CHECK;
            }
            match waited {
                _ if waited < SELFISH => std::hint::spin_loop(),
                _ if waited < SPIN => thread::yield_now(),
                _ => thread::sleep(NAP),
            }
            // Callbacks may be waiting for other launches, if this is the watcher.
            self.collect();
        }
    }

    fn watch(&self) {
        self.watcher.is_urgent.store(true, Ordering::SeqCst);
        self.watcher.thread.lock().as_ref().map(Thread::unpark);
    }
}

impl Streams {
    fn check_health(&self, stream: &Stream) {
        let health = self.scope.enter().and_then(|_current| stream.handle.check());
        if let Err(error) = health {
            self.collect();
            // A failure that nothing is given would be logged as one that nobody collected.
            let failure = LazyCell::new(|| error.into());
            self.all.iter().for_each(|stream| stream.abandon(|| Failure::clone(&failure)));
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
    /// Called after a stream has become busy.
    pub fn ensure_running(&self, streams: &Arc<Streams>) {
        if !self.is_running.load(Ordering::SeqCst) && !self.is_running.swap(true, Ordering::SeqCst)
        {
            let streams = streams.clone();
            match thread::Builder::new()
                .name("warpweft-watcher".into())
                .spawn(move || streams.watcher.watch(&streams))
            {
                Ok(handle) => *self.thread.lock() = Some(handle.thread().clone()),
                // The next launch tries again.
                Err(_) => self.is_running.store(false, Ordering::SeqCst),
            }
        }
    }

    fn watch(&self, streams: &Streams) {
        let busy_stream = || streams.all.iter().find(|stream| stream.is_busy());
        let mut idle_rounds = 0;
        loop {
            // Whatever a callback waits for was launched before it said so.
            if self.is_urgent.swap(false, Ordering::SeqCst) {
                streams.drain();
                continue;
            }
            thread::park_timeout(ROUND);
            streams.collect();
            idle_rounds = busy_stream()
                .inspect(|stream| streams.check_health(stream))
                .map_or(idle_rounds + 1, |_| 0);
            if idle_rounds > IDLE_ROUNDS {
                // A launch that saw the flag still set has made its stream busy by now.
                self.is_running.store(false, Ordering::SeqCst);
                if busy_stream().is_none() || self.is_running.swap(true, Ordering::SeqCst) {
                    return;
                }
            }
        }
    }
}
