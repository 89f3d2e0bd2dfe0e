//! The progress of one piece of asynchronous work: a submission or a transfer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::contain::contain;
use crate::error::{DRIVER_HAS_SHUT_DOWN, Error, Result};
use crate::group::Results;
use crate::launch::sections::Postponed;
use crate::log::log;

/// How long a waiter stays awake for a copy. Waking it takes up to a twentieth of this.
const BRIEF_COPY: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Task {
    /// Mirrors the phase, for the hot path.
    succeeded: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    finish: Finish,
    /// Told of each change of phase, once.
    waiters: Vec<Waiter>,
    postponed: Postponed,
}

#[derive(Clone, Default)]
pub enum Phase {
    /// Waiting for other tasks, or running on the host.
    #[default]
    Pending,
    /// Moving memory, which leaves the other cores free.
    Copying,
    /// In a stream, where later work on the same GPU can queue behind it.
    Launched(Ticket),
    Succeeded,
    Failed(Failure),
}

/// Names one launch.
#[derive(Clone)]
pub struct Ticket {
    pub streams: Arc<dyn InFlight>,
    pub stream: usize,
    pub sequence: u64,
}

/// A device's streams, which finish the tasks of their launches when they are asked to look.
pub trait InFlight: Send + Sync {
    /// Finishes the launch's task if it has ended.
    fn look(&self, ticket: &Ticket);

    /// Keeps looking until `is_finished`.
    fn wait(&self, ticket: &Ticket, is_finished: &dyn Fn() -> bool);

    /// Makes sure that tasks finish promptly even if no thread waits for them.
    fn watch(&self);
}

/// What a task that succeeded has to show.
#[derive(Clone, Copy, Default)]
pub struct Finish {
    pub results: Results,
    pub duration: Duration,
}

pub enum Waiter {
    Wake(Waker),
    /// Must not block, since it may be called with a GPU's lock held.
    Call(Box<dyn FnOnce() + Send>),
}

/// An error on its way to whoever waits. If nobody ever does, it is logged.
#[derive(Clone)]
pub struct Failure {
    origin: Arc<Origin>,
    inherited: bool,
}

struct Origin {
    error: Error,
    collected: AtomicBool,
}

impl Drop for Origin {
    fn drop(&mut self) {
        static HAS_TOLD_OF_LOSS: AtomicBool = AtomicBool::new(false);
        let is_old_news =
            matches!(self.error, Error::Lost(_)) && HAS_TOLD_OF_LOSS.swap(true, Ordering::Relaxed);
        // Work that the end of the process cuts short has not failed.
        if !*self.collected.get_mut()
            && !is_old_news
            && !DRIVER_HAS_SHUT_DOWN.load(Ordering::Relaxed)
        {
            log!(ERROR, "a submission failed, and nothing waited for it: {}", self.error);
        }
    }
}

impl Failure {
    /// The same failure, as seen through data that it poisoned.
    pub fn inherited(self) -> Self {
        Self { inherited: true, ..self }
    }

    pub fn is_collected(&self) -> bool {
        self.origin.collected.load(Ordering::Relaxed)
    }

    pub fn collect(&self) -> Error {
        self.origin.collected.store(true, Ordering::Relaxed);
        let error = self.origin.error.clone();
        match error {
            Error::Lost(_) => error,
            _ if self.inherited => Error::Poisoned(Box::new(error)),
            _ => error,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            origin: Arc::new(Origin { error, collected: AtomicBool::new(false) }),
            inherited: false,
        }
    }
}

impl Phase {
    pub fn is_finished(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed(_))
    }
}

impl Task {
    pub fn has_succeeded(&self) -> bool {
        self.succeeded.load(Ordering::Acquire)
    }

    pub fn phase(&self) -> Phase {
        if self.has_succeeded() { Phase::Succeeded } else { self.state.lock().phase.clone() }
    }

    /// The stream and number of its launch, while that is running.
    pub fn position(&self) -> Option<(usize, u64)> {
        if let Phase::Launched(ticket) = &self.state.lock().phase {
            Some((ticket.stream, ticket.sequence))
        } else {
            None
        }
    }

    /// Like [`phase`](Self::phase), after asking the GPU for news.
    pub fn poll(&self) -> Phase {
        if let Phase::Launched(ticket) = self.phase() {
            ticket.streams.look(&ticket);
        }
        self.phase()
    }

    pub fn copying(&self) {
        self.advance(Phase::Copying, None);
    }

    pub fn launched(&self, ticket: Ticket) {
        self.advance(Phase::Launched(ticket), None);
    }

    pub fn finish(&self, outcome: Result<Finish, Failure>) {
        match outcome {
            Ok(finish) => self.advance(Phase::Succeeded, Some(finish)),
            Err(mut failure) => {
                let raised = self.state.lock().postponed.raised_by(&failure.origin.error);
                if let Some(error) = raised {
                    std::mem::replace(&mut failure, error.into()).collect();
                }
                self.advance(Phase::Failed(failure), None);
            }
        }
    }

    /// Gives the task the errors that its device may raise.
    pub fn expect(&self, postponed: Postponed) {
        self.state.lock().postponed = postponed;
    }

    fn advance(&self, phase: Phase, finish: Option<Finish>) {
        let mut state = self.state.lock();
        state.phase = phase;
        if let Some(finish) = finish {
            state.finish = finish;
            self.succeeded.store(true, Ordering::Release);
        }
        let waiters = std::mem::take(&mut state.waiters);
        drop(state);
        waiters.into_iter().for_each(Waiter::notify);
    }

    /// Tells `waiter` when the task is no longer in the phase that was `seen`.
    pub fn on_change(&self, seen: &Phase, waiter: Waiter) {
        let mut state = self.state.lock();
        if std::mem::discriminant(&state.phase) != std::mem::discriminant(seen) {
            drop(state);
            return waiter.notify();
        }
        if !state.waiters.iter().any(|known| matches!((known, &waiter), (Waiter::Wake(known), Waiter::Wake(new)) if known.will_wake(new))) {
            state.waiters.push(waiter);
        }
        drop(state);
        if let Phase::Launched(ticket) = seen {
            ticket.streams.watch();
        }
    }

    /// Blocks until the task has finished.
    pub fn wait(&self) -> Result<(), Failure> {
        let mut copying_since = None;
        loop {
            match self.phase() {
                Phase::Succeeded => return Ok(()),
                Phase::Failed(failure) => return Err(failure),
                Phase::Launched(ticket) => {
                    ticket.streams.wait(&ticket, &|| self.phase().is_finished())
                }
                Phase::Copying
                    if copying_since.get_or_insert_with(Instant::now).elapsed() < BRIEF_COPY =>
                {
                    thread::yield_now()
                }
                seen @ (Phase::Pending | Phase::Copying) => {
                    self.on_change(&seen, Waiter::Wake(UNPARK.with(Waker::clone)));
                    thread::park();
                }
            }
        }
    }

    /// Blocks until the task has finished, and hands its outcome to the user.
    pub fn collect(&self) -> Result<Finish> {
        self.wait().map_err(|failure| failure.collect())?;
        Ok(self.state.lock().finish)
    }
}

impl Waiter {
    fn notify(self) {
        match self {
            Self::Wake(waker) => contain("a waker", || waker.wake()),
            Self::Call(call) => call(),
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

thread_local! {
    static UNPARK: Waker = Arc::new(Unpark(thread::current())).into();
}
