//! A GPU's lanes: which one a submission goes to, what each has in flight, and their cached graphs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use warpweft_device::abi::REPORTS;

use super::instance::{Graphs, Instance, Key};
use super::{Gpu, Lane, Pending};
use crate::job::Job;
use crate::launch::Launch;
use crate::task::{Phase, Task};
use crate::{Error, Result};

/// The driver has this many hardware queues by default; more streams would share them.
const LANES: usize = 8;
const MOST_INSTANCES: usize = 512;

#[derive(Default)]
pub struct Lanes {
    states: Vec<LaneState>,
    /// The most recently used is last.
    instances: Vec<Cached>,
}

struct LaneState {
    lane: Arc<Lane>,
    /// The address of the last task that chose this lane.
    latest: usize,
    launched: u64,
    pending: VecDeque<Pending>,
}

struct Cached {
    lane: usize,
    key: Key,
    instance: Arc<Instance>,
}

/// A submission's claim on its lane, which keeps unrelated work away.
pub struct Reservation {
    pub lane: Arc<Lane>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.lane.outstanding.fetch_sub(1, Ordering::Relaxed);
    }
}

impl LaneState {
    fn outstanding(&self) -> usize {
        self.lane.outstanding.load(Ordering::Relaxed)
    }
}

impl Lanes {
    /// All are made now, since pinning their memory later could wait for running kernels.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let state = |index| {
            Ok(LaneState {
                lane: Arc::new(Lane::new(gpu, index)?),
                latest: 0,
                launched: 0,
                pending: VecDeque::new(),
            })
        };
        Ok(Self { states: (0..LANES).map(state).collect::<Result<_>>()?, instances: Vec::new() })
    }

    /// Chooses a lane for `task`, and gives that lane's graph for `key` if there is one.
    pub fn reserve(
        &mut self,
        job: &Job,
        task: &Arc<Task>,
        key: &Key,
    ) -> (Reservation, Option<Arc<Instance>>) {
        self.collect();
        let is_idle = |lane: usize| self.states[lane].outstanding() == 0;
        // Queueing behind a dependency costs nothing; behind anything else it would lose overlap.
        let continues = |lane: &usize| {
            !is_idle(*lane)
                && job.dependencies.iter().any(|dependency| {
                    Arc::as_ptr(&dependency.task).addr() == self.states[*lane].latest
                })
        };
        let lanes = || 0..self.states.len();
        let index = lanes()
            .find(continues)
            .or_else(|| {
                self.instances
                    .iter()
                    .rfind(|cached| is_idle(cached.lane) && cached.key == *key)
                    .map(|cached| cached.lane)
            })
            .or_else(|| lanes().min_by_key(|lane| self.states[*lane].outstanding()))
            .unwrap_or_default();
        let state = &mut self.states[index];
        state.latest = Arc::as_ptr(task).addr();
        state.lane.outstanding.fetch_add(1, Ordering::Relaxed);
        let found = self
            .instances
            .iter()
            .rposition(|cached| cached.lane == index && cached.key == *key)
            .map(|position| {
                self.instances[position..].rotate_left(1);
                self.instances[self.instances.len() - 1].instance.clone()
            });
        (Reservation { lane: state.lane.clone() }, found)
    }

    /// Caches a graph, and forgets the oldest while there are too many or they hold over `most_bytes`.
    pub fn remember(&mut self, lane: &Lane, key: Key, instance: Arc<Instance>, most_bytes: usize) {
        self.instances.push(Cached { lane: lane.index, key, instance });
        let mut bytes = 0;
        let kept = self.instances.iter().rev().take(MOST_INSTANCES).take_while(|cached| {
            bytes += cached.instance.bytes;
            bytes <= most_bytes
        });
        let surplus = self.instances.len() - kept.count().max(1);
        self.instances.drain(..surplus);
    }

    pub fn forget_instances(&mut self) {
        self.instances.clear();
    }

    pub fn is_full(&self, lane: &Lane) -> bool {
        self.states[lane.index].pending.len() >= REPORTS as usize
    }

    /// Launches the graph behind the job's dependencies, and returns the launch's number.
    pub fn launch(
        &mut self,
        gpu: &Gpu,
        lane: &Lane,
        instance: &Instance,
        launch: &Launch,
        job: &Job,
    ) -> Result<u64> {
        let Graphs::Whole(graph) = &instance.graphs else {
            unreachable!("a host thread drives the other kind")
        };
        let _current = gpu.scope.enter()?;
        let mut awaited = [0; LANES];
        for dependency in &job.dependencies {
            if let Phase::Launched(ticket) = dependency.task.phase()
                && ticket.lane.index != lane.index
            {
                awaited[ticket.lane.index] = ticket.sequence.max(awaited[ticket.lane.index]);
            }
        }
        self.states
            .iter()
            .zip(awaited)
            .filter(|(_, sequence)| *sequence > 0)
            .try_for_each(|(other, sequence)| lane.follow(&other.lane, sequence))?;
        // SAFETY: the instance was cached under this launch's key and lane. The job's dependencies
        // have finished or were just waited for, and the caller keeps the job until collection.
        #[expect(unsafe_code, reason = "the one place that launches a group")]
        unsafe { graph.lock().launch(launch, &lane.stream) }?;
        self.states[lane.index].launched += 1;
        Ok(self.states[lane.index].launched)
    }

    pub fn push(&mut self, pending: Pending) {
        self.states[pending.reservation.lane.index].pending.push_back(pending);
    }

    /// Finishes the task of every launch that has reported.
    pub fn collect(&mut self) {
        // One lane's outcome may have been waiting for another's.
        while self.states.iter_mut().fold(false, |progress, state| state.collect() | progress) {}
    }

    /// The last launch of each busy lane.
    pub fn running(&self) -> Vec<Arc<Task>> {
        self.states.iter().filter_map(|state| Some(state.pending.back()?.task.clone())).collect()
    }

    pub fn busy_lane(&self) -> Option<Arc<Lane>> {
        self.states.iter().find(|state| !state.pending.is_empty()).map(|state| state.lane.clone())
    }

    /// Fails all that has not reported, after the context has been lost.
    pub fn abandon(&mut self, error: Error) {
        self.collect();
        let failure = crate::task::Failure::from(error);
        self.states
            .iter_mut()
            .flat_map(|state| state.pending.drain(..))
            .for_each(|pending| pending.finish(Err(failure.clone())));
    }
}

impl LaneState {
    fn collect(&mut self) -> bool {
        let before = self.pending.len();
        while let Some(outcome) = self.pending.front().and_then(Pending::outcome) {
            self.pending
                .pop_front()
                .into_iter()
                .zip([outcome])
                .for_each(|(pending, outcome)| pending.finish(outcome));
        }
        self.pending.len() < before
    }
}
