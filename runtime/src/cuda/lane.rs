//! A stream, and the ring in host memory to which its launches report.

#![expect(unsafe_code, reason = "reads memory that the GPU writes")]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use warpweft_device::abi::{Fault, REPORTS, Report};

use super::driver::Stream;
use super::instance::Instance;
use super::lanes::Reservation;
use super::{DeviceMemory, Gpu};
use crate::job::Job;
use crate::memory::HostMemory;
use crate::task::{Failure, Finish, Task};
use crate::{Error, Result};

pub struct Lane {
    pub index: usize,
    pub stream: Stream,
    /// Submissions that have chosen this lane and are not collected yet.
    pub outstanding: AtomicUsize,
    /// How many launches have finished. Other lanes wait on it.
    counter: DeviceMemory,
    reports: usize,
    _reports: Mutex<HostMemory>,
}

/// A launch that has not been collected. It keeps everything that the launch uses alive.
pub struct Pending {
    pub sequence: u64,
    pub task: Arc<Task>,
    pub job: Job,
    pub instance: Arc<Instance>,
    pub reservation: Reservation,
}

impl Lane {
    pub fn new(gpu: &Gpu, index: usize) -> Result<Self> {
        let (counter, reports) = (
            gpu.card.zeroed(8)?,
            gpu.card.pinned(u128::from(REPORTS) * size_of::<Report>() as u128)?,
        );
        let _current = gpu.scope.enter()?;
        Ok(Self {
            index,
            stream: Stream::new()?,
            outstanding: AtomicUsize::new(0),
            counter,
            reports: reports.address,
            _reports: reports.into(),
        })
    }

    pub fn counter(&self) -> usize {
        self.counter.address
    }

    pub fn reports(&self) -> usize {
        self.reports
    }

    fn report(&self, sequence: u64) -> *mut Report {
        std::ptr::with_exposed_provenance_mut(
            self.reports + (sequence % u64::from(REPORTS)) as usize * size_of::<Report>(),
        )
    }

    pub fn has_finished(&self, sequence: u64) -> bool {
        // SAFETY: the ring is alive, and the GPU writes this word atomically.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.report(sequence)).sequence) }
            .load(Ordering::Acquire)
            >= sequence
    }

    /// Makes later launches on this lane wait for launch `sequence` of `other`.
    pub fn follow(&self, other: &Self, sequence: u64) -> Result<()> {
        // SAFETY: lanes live as long as their GPU, and that launch has been made.
        unsafe { self.stream.wait_for(other.counter(), sequence as u32) }
    }
}

impl Pending {
    /// The outcome, once the launch and the launches that wrote its inputs have all reported.
    /// Called with the lanes locked.
    pub fn outcome(&self) -> Option<Result<Finish, Failure>> {
        let lane = &self.reservation.lane;
        if !lane.has_finished(self.sequence) {
            return None;
        }
        let mut sources = self
            .job
            .dependencies
            .iter()
            .filter(|dependency| dependency.is_source && !dependency.task.has_succeeded())
            .peekable();
        if sources.peek().is_some() {
            if !sources.all(|source| source.task.phase().is_finished()) {
                return None;
            }
            if let Some(failure) = self.job.poison() {
                return Some(Err(failure));
            }
        }
        let report = lane.report(self.sequence);
        // SAFETY: the launch has finished with its report, and none reuses it while this is pending.
        Some(unsafe {
            match (*report).fault.state {
                0 => Ok(Finish {
                    results: (*report).results,
                    duration: Duration::from_nanos((*report).nanoseconds),
                }),
                Fault::SKIPPED => Err(Error::System {
                    call: "the launch",
                    message: "the GPU found an input poisoned".into(),
                }
                .into()),
                _ => Err(self.instance.kernels.describe(&raw mut (*report).fault).into()),
            }
        })
    }

    pub fn finish(self, outcome: Result<Finish, Failure>) {
        // Memory first, so that it is free by the time anyone hears of the outcome.
        let Self { task, job, instance, reservation, .. } = self;
        drop((job, instance, reservation));
        task.finish(outcome);
    }
}
