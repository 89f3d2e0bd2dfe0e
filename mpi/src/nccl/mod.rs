//! The transport between ranks that have a GPU each.

#![expect(unsafe_code, reason = "NCCL is a C library")]

mod sys;

use std::ffi::{c_int, c_void};
use std::ops::Range;

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use warpweft::{Device, Result};

use crate::{Halo, Operation, Reducible};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// `ncclUint8`
const BYTES: c_int = 1;

pub struct Nccl {
    library: &'static sys::Functions,
    communicator: sys::Communicator,
}

// SAFETY: any thread may use a communicator, and one submission at a time borrows the world's handle.
unsafe impl Send for Nccl {}
// SAFETY: as above.
unsafe impl Sync for Nccl {}

impl Nccl {
    /// A communicator, if every rank has NCCL and a GPU of its own. `host` has the ranks of this machine.
    pub fn join(
        everyone: &SimpleCommunicator,
        host: &SimpleCommunicator,
        device: &Device,
    ) -> Result<Option<Self>> {
        // Ranks may each see only one card, under the same number.
        let uuid = device.properties().uuid;
        let (library, own) = (uuid.and_then(|_| sys::functions()), uuid.unwrap_or_default());
        let mut cards = vec![[0; 16]; host.size() as usize];
        host.all_gather_into(&own[..], cards.as_flattened_mut());
        let is_alone = library.is_some() && cards.iter().filter(|card| **card == own).count() == 1;
        let mut all_are = false;
        everyone.all_reduce_into(&is_alone, &mut all_are, SystemOperation::logical_and());
        let Some(library) = library.filter(|_| all_are) else { return Ok(None) };

        let (mut id, mut communicator) = (sys::UniqueId([0; 128]), std::ptr::null_mut());
        if everyone.rank() == 0 {
            // SAFETY: there is room for an id.
            library.check(unsafe { (library.unique_id)(&mut id) })?;
        }
        everyone.process_at_rank(0).broadcast_into(&mut id.0[..]);
        // SAFETY: the card's context is current, and every rank makes this call with the same id.
        let join =
            || unsafe { (library.join)(&mut communicator, everyone.size(), id, everyone.rank()) };
        library.check(device.in_context(join)?)?;
        Ok(Some(Self { library, communicator }))
    }

    /// # Safety
    /// The buffers are on this rank's GPU, and as long as the halo says.
    pub unsafe fn exchange<T>(
        &self,
        halo: &Halo,
        outgoing: *const T,
        incoming: *mut T,
        stream: *mut c_void,
    ) -> Outcome {
        let Self { library, communicator } = *self;
        let bytes = |piece: &Range<usize>| piece.len() * size_of::<T>();
        // SAFETY: the caller vouches for the pieces.
        unsafe {
            library.check((library.start_group)())?;
            let sends = halo.sends.iter().map(|(rank, piece)| {
                let from = outgoing.wrapping_add(piece.start).cast();
                (library.send)(from, bytes(piece), BYTES, *rank, communicator, stream)
            });
            let receives = halo.receives.iter().map(|(rank, piece)| {
                let to = incoming.wrapping_add(piece.start).cast();
                (library.receive)(to, bytes(piece), BYTES, *rank, communicator, stream)
            });
            let enqueued = sends.chain(receives).try_for_each(|status| library.check(status));
            Ok(enqueued.and(library.check((library.end_group)()))?)
        }
    }

    /// # Safety
    /// There are that many values, on this rank's GPU.
    pub unsafe fn all_reduce<T: Reducible>(
        &self,
        values: *mut T,
        count: usize,
        operation: Operation,
        stream: *mut c_void,
    ) -> Outcome {
        // As `ncclRedOp_t` numbers them.
        let operation = match operation {
            Operation::Sum => 0,
            Operation::Max => 2,
            Operation::Min => 3,
        };
        let (Self { library, communicator }, values) = (self, values.cast());
        // SAFETY: the caller vouches for the values.
        let status = unsafe {
            (library.all_reduce)(
                values,
                values,
                count,
                T::IN_NCCL,
                operation,
                *communicator,
                stream,
            )
        };
        Ok(library.check(status)?)
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        // SAFETY: nothing uses the communicator any more.
        _ = unsafe { (self.library.destroy)(self.communicator) };
    }
}
