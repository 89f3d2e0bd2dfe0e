//! The ranks of a job: starting one, giving it a device, and ending the job when one fails.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use warpweft::{Device, DeviceKind, Handle, Queue, Result};

use crate::{Operation, Reducible};

/// This rank's place in the job. Groups take it as `world: &mut Handle<World>`, which keeps their
/// communication in the order in which it is written.
pub struct World {
    rank: usize,
    size: usize,
    /// A copy of the job's, so that the program's own messages cannot meet ours.
    communicator: Shared,
    /// Another, for what the program's own thread agrees on while steps may be using the first.
    planning: Shared,
    #[cfg(feature = "nccl")]
    nccl: Option<crate::nccl::Nccl>,
}

struct Shared(SimpleCommunicator);

#[expect(unsafe_code, reason = "the handle is a pointer")]
// SAFETY: `run` makes sure that any thread may call MPI.
unsafe impl Send for Shared {}
#[expect(unsafe_code, reason = "the handle is a pointer")]
// SAFETY: as above.
unsafe impl Sync for Shared {}

/// Starts MPI, and calls `main` on each rank with a queue on the device that its local rank picks.
///
/// If `main` fails or panics on any rank, or leaves a failed submission behind, that rank prints
/// the message and ends the whole job.
pub fn run<E: Display + From<warpweft::Error>>(
    main: impl FnOnce(&Queue, &mut Handle<World>) -> Result<(), E>,
) -> ExitCode {
    let Some((universe, threading)) = mpi::initialize_with_threading(Threading::Multiple) else {
        eprintln!("error: MPI has been started already");
        return ExitCode::FAILURE;
    };
    let everyone = universe.world();
    let end = |message: &dyn Display| -> ! {
        eprintln!("error on rank {}: {message:#}", everyone.rank());
        everyone.abort(1)
    };
    if threading != Threading::Multiple {
        end(&"this MPI cannot be called from several threads");
    }
    let (world, queue) = World::new(&everyone).unwrap_or_else(|error| end(&error));
    let mut world = Handle::new(world).chained();
    match catch_unwind(AssertUnwindSafe(|| {
        main(&queue, &mut world).and_then(|()| Ok(queue.wait()?))
    })) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => end(&error),
        Err(_) => end(&"it panicked"),
    }
}

impl World {
    fn new(everyone: &SimpleCommunicator) -> Result<(Self, Queue)> {
        let host = everyone.split_shared(everyone.rank());
        let (local_rank, local_size) = (host.rank() as usize, host.size() as usize);
        let mut alike = Device::all()?;
        let kind = Device::best()?.properties().kind;
        alike.retain(|device| device.properties().kind == kind);
        if kind == DeviceKind::Cpu {
            alike = alike[0].partition(local_size.min(alike[0].properties().multiprocessors))?;
        }
        let device = &alike[local_rank % alike.len()];
        let queue = Queue::on(device)?;
        let world = Self {
            rank: everyone.rank() as usize,
            size: everyone.size() as usize,
            communicator: Shared(everyone.duplicate()),
            planning: Shared(everyone.duplicate()),
            #[cfg(feature = "nccl")]
            nccl: crate::nccl::Nccl::join(everyone, &host, device)?,
        };
        Ok((world, queue))
    }

    /// This rank's number, from zero.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether the ranks talk through NCCL, which they do if each has a GPU of its own.
    pub fn uses_nccl(&self) -> bool {
        #[cfg(feature = "nccl")]
        return self.nccl.is_some();
        #[cfg(not(feature = "nccl"))]
        false
    }

    #[cfg(feature = "nccl")]
    pub(crate) fn nccl(&self) -> &crate::nccl::Nccl {
        self.nccl.as_ref().expect("the caller has asked `uses_nccl`")
    }

    pub(crate) fn planning(&self) -> &SimpleCommunicator {
        &self.planning.0
    }

    pub(crate) fn communicator(&self) -> &SimpleCommunicator {
        &self.communicator.0
    }

    pub(crate) fn all_reduce<T: Reducible>(&self, values: &mut [T], operation: Operation) {
        let operation = match operation {
            Operation::Sum => SystemOperation::sum(),
            Operation::Min => SystemOperation::min(),
            Operation::Max => SystemOperation::max(),
        };
        let own = values.to_vec();
        self.communicator().all_reduce_into(&own[..], values, operation);
    }
}
