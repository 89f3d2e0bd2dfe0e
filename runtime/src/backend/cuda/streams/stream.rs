//! A stream, with what it has in flight and the graphs that are cached for it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;
use warpweft_device::abi::REPORTS;

use super::reports::Reports;
use super::{GraphLaunch, Reservation, STREAMS};
use crate::backend::cuda::card::{Card, DeviceMemory};
use crate::backend::cuda::driver::{self, Event};
use crate::backend::cuda::graph::{Graphs, Instance, Key};
use crate::backend::cuda::partition::Scope;
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::submit::job::Job;
use crate::submit::task::{Failure, Finish, Phase, Task, Ticket};

/// Bounds on what a stream caches. The graph that was used last is kept whatever its size.
const MOST_INSTANCES: usize = 256;
const MOST_NODES: usize = 1 << 15;

#[repr(align(128))]
pub struct Stream {
    pub index: usize,
    pub handle: driver::Stream,
    pub reports: Reports,
    /// Submissions that have chosen this stream and are not collected yet.
    pub outstanding: AtomicUsize,
    /// The address of the last task that chose this stream.
    pub latest: AtomicUsize,
    /// The number of the first launch that is not collected, or zero.
    oldest: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    launched: u64,
    pending: VecDeque<Pending>,
    /// The most recently used is last.
    instances: Vec<(Key, Arc<Instance>)>,
    /// The launches of a stream run one after another, so they can all have their temporaries in the
    /// first of these. Submissions that may run beside the stream take turns at the second.
    temporaries: [Option<Arc<DeviceMemory>>; 2],
    last_beside: Option<Arc<Task>>,
}

/// A launch that has not been collected. It keeps everything that the launch uses alive.
struct Pending {
    sequence: u64,
    task: Arc<Task>,
    job: Job,
    instance: Arc<Instance>,
    /// Recorded right behind it, once another stream has to wait for it.
    end: Option<Arc<Event>>,
    _temporaries: Option<Arc<DeviceMemory>>,
    _reservation: Reservation,
}

impl Stream {
    pub fn new(scope: &Scope, index: usize) -> Result<Self> {
        let (reports, _current) = (Reports::new(scope.card)?, scope.enter()?);
        Ok(Self {
            index,
            handle: driver::Stream::new()?,
            reports,
            outstanding: 0.into(),
            latest: 0.into(),
            oldest: 0.into(),
            state: Mutex::default(),
        })
    }

    pub fn cached(&self, key: &Key) -> Option<Arc<Instance>> {
        let instances = &mut self.state.lock().instances;
        let position = instances.iter().rposition(|(known, _)| known == key)?;
        instances[position..].rotate_left(1);
        instances.last().map(|(_, instance)| instance.clone())
    }

    /// Caches a graph, and forgets the oldest while there are too many.
    pub fn remember(&self, key: Key, instance: Arc<Instance>) {
        let instances = &mut self.state.lock().instances;
        instances.push((key, instance));
        let mut nodes = 0;
        let kept = instances.iter().rev().take(MOST_INSTANCES).take_while(|(_, instance)| {
            nodes += instance.size;
            nodes <= MOST_NODES
        });
        let surplus = instances.len() - kept.count().max(1);
        instances.drain(..surplus);
    }

    /// Room for a launch's temporaries. More than the stream's share of half the card is kept only
    /// while launches use most of it.
    pub fn temporaries(
        &self,
        card: &'static Card,
        bytes: usize,
        is_beside: bool,
    ) -> Result<Arc<DeviceMemory>> {
        let which = usize::from(is_beside);
        let fitting = bytes..=bytes.saturating_mul(2).max(card.memory / 2 / STREAMS);
        let mut state = self.state.lock();
        if let Some(kept) =
            state.temporaries[which].as_ref().filter(|kept| fitting.contains(&kept.bytes))
        {
            return Ok(kept.clone());
        }
        let unfit = state.temporaries[which].take();
        drop((state, unfit));
        let memory = Arc::new(card.zeroed(bytes as u128)?);
        Ok(self.state.lock().temporaries[which].insert(memory).clone())
    }

    /// Makes `task` the last in line of those that may run beside the stream.
    pub fn line_up(&self, task: &Arc<Task>, job: &mut Job) {
        let earlier = self.state.lock().last_beside.replace(task.clone());
        earlier.inspect(|earlier| job.after(earlier, false));
    }

    pub fn trim(&self) {
        let mut state = self.state.lock();
        state.instances.clear();
        state.temporaries = Default::default();
    }

    /// Launches the instance behind `awaited`, and takes over the job. If that fails, the job comes back.
    pub fn launch(
        &self,
        work: GraphLaunch,
        job: Job,
        task: &Arc<Task>,
        awaited: &[Arc<Event>],
    ) -> Result<(), Box<(Error, Job)>> {
        let GraphLaunch { streams, reservation, instance, temporaries, ref launch } = work;
        let mut state = self.state.lock();
        while state.pending.len() >= REPORTS as usize {
            let oldest = state.pending[0].task.clone();
            parking_lot::MutexGuard::unlocked(&mut state, || _ = oldest.wait());
        }
        if let Err(error) = self.enqueue(&instance, launch, awaited) {
            return Err(Box::new((error, job)));
        }
        state.launched += 1;
        let sequence = state.launched;
        task.launched(Ticket { streams, stream: self.index, sequence });
        if state.pending.is_empty() {
            self.oldest.store(sequence, Ordering::SeqCst);
        }
        state.pending.push_back(Pending {
            sequence,
            task: task.clone(),
            job,
            instance,
            end: None,
            _temporaries: temporaries,
            _reservation: reservation,
        });
        Ok(())
    }

    fn enqueue(&self, instance: &Instance, launch: &Launch, awaited: &[Arc<Event>]) -> Result<()> {
        let Graphs::Whole(graph) = &instance.graphs else {
            unreachable!("a host thread drives the other kind")
        };
        let _current = instance.kernels.scope.enter()?;
        awaited.iter().try_for_each(|end| self.handle.wait_for(end))?;
        // SAFETY: the instance was cached under this launch's key, for this stream. The job's
        // dependencies have finished, or are ahead of it in this stream or in one that it waits for.
        // The caller keeps the job until the launch is collected.
        #[expect(unsafe_code, reason = "the one place that launches a group")]
        unsafe {
            let (graph, arguments) = &mut *graph.lock();
            arguments.assign(launch);
            graph.launch(arguments, &self.handle)
        }
    }

    /// Lets other streams wait for a launch, and says whether they can. An event after every launch
    /// would slow them all, so one that has others behind it by now is waited for on the host.
    pub fn mark(&self, sequence: u64, scope: &Scope) -> bool {
        let State { launched, pending, .. } = &mut *self.state.lock();
        let Some(launch) = pending.iter_mut().rfind(|launch| launch.sequence == sequence) else {
            return true;
        };
        if launch.end.is_none() && sequence == *launched {
            launch.end = scope.enter().and_then(|_current| self.handle.record()).ok().map(Arc::new);
        }
        launch.end.is_some()
    }

    /// The event of a marked launch, unless that has been collected.
    pub fn end_of(&self, sequence: u64) -> Option<Arc<Event>> {
        self.state.lock().pending.iter().rfind(|launch| launch.sequence == sequence)?.end.clone()
    }

    pub fn is_busy(&self) -> bool {
        self.oldest.load(Ordering::SeqCst) != 0
    }

    /// Finishes the task of each launch that has reported, and returns whether there was any.
    pub fn collect(&self) -> bool {
        let oldest = self.oldest.load(Ordering::Relaxed);
        oldest != 0
            && self.reports.has(oldest)
            && self.finish_while(|pending| pending.outcome(&self.reports))
    }

    /// Fails every launch, after the context has been lost.
    pub fn abandon(&self, failure: impl Fn() -> Failure) {
        self.finish_while(|_| Some(Err(failure())));
    }

    fn finish_while(&self, outcome: impl Fn(&Pending) -> Option<Result<Finish, Failure>>) -> bool {
        let pending = &mut self.state.lock().pending;
        let before = pending.len();
        while let Some(outcome) = pending.front().and_then(&outcome) {
            // The rest is dropped first, so that memory is free by the time anyone hears of the outcome.
            let task = pending.pop_front().map(|finished| finished.task);
            task.expect("it has an outcome").finish(outcome);
        }
        self.oldest.store(pending.front().map_or(0, |first| first.sequence), Ordering::Relaxed);
        pending.len() < before
    }

    pub fn last_launch(&self) -> Option<Arc<Task>> {
        self.state.lock().pending.back().map(|last| last.task.clone())
    }
}

impl Pending {
    /// The outcome, once the launch and those that wrote its inputs have all reported.
    fn outcome(&self, reports: &Reports) -> Option<Result<Finish, Failure>> {
        reports.has(self.sequence).then_some(())?;
        for source in self.job.dependencies.iter().filter(|dependency| dependency.is_source) {
            match source.task.phase() {
                Phase::Succeeded => {}
                Phase::Failed(failure) => return Some(Err(failure.inherited())),
                Phase::Pending | Phase::Copying | Phase::Launched(_) => return None,
            }
        }
        // SAFETY: the launch has reported, its stream is locked, and no launch reuses the report
        // while this one is pending.
        #[expect(unsafe_code, reason = "reads what the launch left")]
        let outcome: Result<Finish, Error> =
            unsafe { reports.read(self.sequence, &self.instance.kernels) };
        Some(outcome.map_err(Failure::from))
    }
}
