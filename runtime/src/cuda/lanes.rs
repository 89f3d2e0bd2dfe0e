//! A GPU's lanes, and which one a submission goes to.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Lane;
use super::partition::Scope;
use crate::Result;
use crate::job::Job;
use crate::task::Task;

/// The driver has this many hardware queues by default; more streams would share them.
pub const LANES: usize = 8;

pub struct Lanes(Vec<Arc<Lane>>);

/// A submission's claim on its lane, which keeps unrelated work away.
pub struct Reservation {
    pub lane: Arc<Lane>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.lane.outstanding.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Lanes {
    /// All are made now, since pinning their memory later could wait for running kernels.
    pub fn new(scope: &Scope) -> Result<Self> {
        (0..LANES)
            .map(|index| Lane::new(scope, index).map(Arc::new))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Queueing behind a dependency costs nothing; behind anything else it would lose overlap.
    pub fn reserve(&self, job: &Job, task: &Arc<Task>) -> Reservation {
        let address = |task: &Arc<Task>| Arc::as_ptr(task).addr();
        let continued = job.dependencies.iter().find_map(|dependency| {
            self.iter().find(|lane| {
                lane.latest.load(Ordering::Relaxed) == address(&dependency.task)
                    && lane.outstanding.load(Ordering::Relaxed) > 0
            })
        });
        let claim = |lane: &&Arc<Lane>| lane.outstanding.fetch_add(1, Ordering::Relaxed);
        let claim_if_idle = |lane: &&Arc<Lane>| {
            lane.collect();
            lane.outstanding.compare_exchange(0, 1, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        };
        let lane = continued
            .inspect(|lane| _ = (claim(lane), lane.collect()))
            .or_else(|| self.iter().find(claim_if_idle))
            .or_else(|| {
                self.iter()
                    .min_by_key(|lane| lane.outstanding.load(Ordering::Relaxed))
                    .inspect(|lane| _ = claim(lane))
            })
            .expect("there are lanes");
        lane.latest.store(address(task), Ordering::Relaxed);
        Reservation { lane: lane.clone() }
    }

    /// Finishes the task of every launch that has reported.
    pub fn collect(&self) {
        // One lane's outcome may have been waiting for another's.
        while self.iter().fold(false, |progress, lane| lane.collect() | progress) {}
    }

    /// Blocks until every launch so far has finished.
    pub fn drain(&self) {
        let last: Vec<_> = self.iter().filter_map(|lane| lane.last_launch()).collect();
        last.iter().for_each(|task| _ = task.wait());
    }
}

impl Deref for Lanes {
    type Target = [Arc<Lane>];

    fn deref(&self) -> &[Arc<Lane>] {
        &self.0
    }
}
