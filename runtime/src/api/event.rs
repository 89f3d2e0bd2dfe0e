//! A handle to a submission.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::error::Result;
use crate::group::Results;
use crate::submit::task::{Task, Waiter};

/// A submission that is running or has finished, and returns an `R`.
///
/// Dropping or forgetting it neither cancels nor waits for anything. It is also a future, for any
/// executor.
pub struct Event<R = ()> {
    pub(crate) task: Arc<Task>,
    pub(crate) decode: fn(&Results) -> R,
}

impl<R> Event<R> {
    /// Blocks until the submission has finished, and gives what it returned.
    pub fn wait(&self) -> Result<R> {
        Ok((self.decode)(&self.task.collect()?.results))
    }

    /// Blocks until all of `events` have finished, even if one fails, and gives what they returned.
    pub fn wait_all<'a>(events: impl IntoIterator<Item = &'a Self>) -> Result<Vec<R>>
    where
        R: 'a,
    {
        let events: Vec<_> = events.into_iter().collect();
        events.iter().for_each(|event| _ = event.task.wait());
        events.into_iter().map(Self::wait).collect()
    }

    /// Whether the submission has finished, well or badly. Never blocks.
    pub fn is_finished(&self) -> bool {
        self.task.poll().is_finished()
    }

    /// Blocks until the submission has finished, and gives how long it ran, by the device's own
    /// clock. Time spent waiting for other work does not count.
    pub fn duration(&self) -> Result<Duration> {
        Ok(self.task.collect()?.duration)
    }
}

impl<R> Future for Event<R> {
    type Output = Result<R>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<R>> {
        let phase = self.task.poll();
        if phase.is_finished() {
            return Poll::Ready(self.wait());
        }
        self.task.on_change(&phase, Waiter::Wake(context.waker().clone()));
        Poll::Pending
    }
}

impl<R> Clone for Event<R> {
    fn clone(&self) -> Self {
        Self { task: self.task.clone(), decode: self.decode }
    }
}

impl<R> fmt::Debug for Event<R> {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.debug_struct("Event").field("finished", &self.is_finished()).finish()
    }
}
