//! Streams, and the events that order them.

use super::sys::{EVENT_DISABLE_TIMING, STREAM_NON_BLOCKING};
use super::{Handle, Status, call, fetch, status};
use crate::error::Result;

pub struct Stream(pub Handle);

impl Stream {
    /// A stream of the current context, which its own calls need not be.
    pub fn new() -> Result<Self> {
        // SAFETY: takes only flags.
        unsafe { fetch!(cuStreamCreate(STREAM_NON_BLOCKING)).map(Self) }
    }

    /// An event that happens when the work so far has finished. The stream's context must be current.
    pub fn record(&self) -> Result<Event> {
        // SAFETY: the stream is valid, and the event is new.
        unsafe {
            let event = fetch!(cuEventCreate(EVENT_DISABLE_TIMING)).map(Event)?;
            call!(cuEventRecord(event.0, self.0)).map(|()| event)
        }
    }

    /// Holds later work back until the event has happened.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: both are valid.
        unsafe { call!(cuStreamWaitEvent(self.0, event.0, 0)) }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the stream is valid.
        unsafe { call!(cuStreamSynchronize(self.0)) }
    }

    /// Fails if the context has been lost.
    pub fn check(&self) -> Result<()> {
        // SAFETY: the stream is valid.
        match unsafe { status!(cuStreamQuery(self.0)) } {
            Status::SUCCESS | Status::NOT_READY => Ok(()),
            // Only a wait that fails too shows that nothing is running any more.
            _ => self.finish(),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again, and the driver lets queued work finish.
        unsafe { status!(cuStreamDestroy_v2(self.0)) };
    }
}

pub struct Event(Handle);

impl Event {
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is valid.
        unsafe { call!(cuEventSynchronize(self.0)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again, and streams that wait for it still do.
        unsafe { status!(cuEventDestroy_v2(self.0)) };
    }
}
