//! A GPU's streams, and which one a submission goes to.

mod reports;
mod stream;
mod waiting;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rayon::ThreadPool;
use smallvec::SmallVec;

use super::card::DeviceMemory;
use super::graph::Instance;
use super::partition::Scope;
use crate::error::Result;
use crate::launch::Launch;
use crate::submit::job::{Job, Work};
use crate::submit::pools;
use crate::submit::task::{Task, Ticket};
use stream::Stream;
use waiting::Watcher;

/// The driver has this many hardware queues by default; more streams would share them.
const STREAMS: usize = 8;

pub struct Streams {
    all: Vec<Arc<Stream>>,
    watcher: Watcher,
    service: Arc<ThreadPool>,
    /// Last, since the rest was made in it.
    scope: Scope,
}

/// A submission's claim on its stream, which keeps unrelated work away.
pub struct Reservation {
    pub stream: Arc<Stream>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.stream.outstanding.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Streams {
    /// All are made now, since pinning their memory later could wait for running kernels.
    pub fn new(scope: &Scope) -> Result<Self> {
        let all = (0..STREAMS).map(|index| Stream::new(scope, index).map(Arc::new));
        Ok(Self {
            all: all.collect::<Result<_>>()?,
            watcher: Watcher::default(),
            service: pools::service()?.clone(),
            scope: scope.clone(),
        })
    }

    /// Queueing behind a dependency costs nothing; behind anything else it would lose overlap.
    pub fn reserve(&self, job: &Job, task: &Arc<Task>) -> Reservation {
        let address = |task: &Arc<Task>| Arc::as_ptr(task).addr();
        let continued = job.dependencies.iter().find_map(|dependency| {
            self.all.iter().find(|stream| {
                stream.latest.load(Ordering::Relaxed) == address(&dependency.task)
                    && stream.outstanding.load(Ordering::Relaxed) > 0
            })
        });
        let claim = |stream: &&Arc<Stream>| stream.outstanding.fetch_add(1, Ordering::Relaxed);
        let claim_if_idle = |stream: &&Arc<Stream>| {
            stream.collect();
            stream.outstanding.compare_exchange(0, 1, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        };
        let stream = continued
            .inspect(|stream| _ = (claim(stream), stream.collect()))
            .or_else(|| self.all.iter().find(claim_if_idle))
            .or_else(|| {
                self.all
                    .iter()
                    .min_by_key(|stream| stream.outstanding.load(Ordering::Relaxed))
                    .inspect(|stream| _ = claim(stream))
            })
            .expect("there are streams");
        stream.latest.store(address(task), Ordering::Relaxed);
        Reservation { stream: stream.clone() }
    }

    /// Finishes the task of every launch that has reported.
    fn collect(&self) {
        // One stream's outcome may have been waiting for another's.
        while self.all.iter().fold(false, |progress, stream| stream.collect() | progress) {}
    }

    /// Blocks until every launch so far has finished.
    fn drain(&self) {
        let last: Vec<_> = self.all.iter().filter_map(|stream| stream.last_launch()).collect();
        last.iter().for_each(|task| _ = task.wait());
    }

    pub fn trim(&self) {
        self.drain();
        self.all.iter().for_each(|stream| stream.trim());
    }
}

/// A submission that is one graph, ready for its stream.
pub struct GraphLaunch {
    pub streams: Arc<Streams>,
    pub reservation: Reservation,
    pub instance: Arc<Instance>,
    pub temporaries: Option<Arc<DeviceMemory>>,
    pub launch: Launch,
}

impl Work for GraphLaunch {
    fn pool(&self) -> &Arc<ThreadPool> {
        &self.streams.service
    }

    fn can_queue_behind(&self, ticket: &Ticket) -> bool {
        std::ptr::addr_eq(&raw const *ticket.streams, &raw const *self.streams)
            && (ticket.stream == self.reservation.stream.index
                || self.streams.all[ticket.stream].mark(ticket.sequence, &self.streams.scope))
    }

    fn start(self, job: Job, task: Arc<Task>) {
        let (streams, own) = (self.streams.clone(), self.reservation.stream.index);
        let positions = job.dependencies.iter().filter_map(|dependency| dependency.task.position());
        let elsewhere = positions.filter(|(other, _)| *other != own);
        let awaited: SmallVec<_, 4> =
            elsewhere.filter_map(|(other, sequence)| streams.all[other].end_of(sequence)).collect();
        match streams.all[own].launch(self, job, &task, &awaited).map_err(|failed| *failed) {
            Ok(()) => streams.watcher.ensure_running(&streams),
            Err((error, job)) => job.fail(task, error.into(), streams.service.clone()),
        }
    }
}
