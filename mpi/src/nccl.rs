//! The transport between ranks that have a GPU each.

#![expect(unsafe_code, reason = "NCCL is a C library")]

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::CudaContext;
use cudarc::nccl::result::{self as nccl, NcclError};
use cudarc::nccl::sys::{self, ncclDataType_t::ncclUint8, ncclRedOp_t};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use warpweft::{Device, DeviceKind, Error, Result};

use crate::{Halo, Operation, Reducible};

type Outcome = Result<(), Box<dyn std::error::Error>>;

pub struct Nccl {
    communicator: sys::ncclComm_t,
    device: Device,
    _context: Arc<CudaContext>,
}

// SAFETY: any thread may use a communicator, and one submission at a time borrows the world's handle.
unsafe impl Send for Nccl {}
// SAFETY: as above.
unsafe impl Sync for Nccl {}

fn failed(NcclError(status): NcclError) -> Error {
    Error::System { call: "NCCL", message: format!("{status:?}; NCCL_DEBUG=WARN says more") }
}

impl Nccl {
    /// A communicator, if every rank has NCCL and a GPU of its own. `host` has the ranks of this machine.
    pub fn join(
        everyone: &SimpleCommunicator,
        host: &SimpleCommunicator,
        device: &Device,
    ) -> Result<Option<Self>> {
        let driver = |error: cudarc::driver::DriverError| Error::System {
            call: "cudarc",
            message: error.to_string(),
        };
        // SAFETY: loading NCCL runs only its own initialisers.
        let is_able =
            device.properties().kind == DeviceKind::Gpu && unsafe { sys::is_culib_present() };
        let context = is_able
            .then(|| CudaContext::new(device.properties().index))
            .transpose()
            .map_err(driver)?;
        // Ranks may each see only one card, under the same number.
        let uuid = context.as_ref().map(|context| context.uuid()).transpose().map_err(driver)?;
        let own: [u8; 16] = uuid.map_or([0; 16], |uuid| bytemuck::cast(uuid.bytes));
        let mut cards = vec![[0; 16]; host.size() as usize];
        host.all_gather_into(&own[..], cards.as_flattened_mut());
        let (is_alone, mut all_are) =
            (is_able && cards.iter().filter(|card| **card == own).count() == 1, false);
        everyone.all_reduce_into(&is_alone, &mut all_are, SystemOperation::logical_and());
        let Some(context) = context.filter(|_| all_are) else { return Ok(None) };

        let mut id = if everyone.rank() == 0 {
            nccl::get_uniqueid().map_err(failed)?
        } else {
            sys::ncclUniqueId { internal: [0; 128] }
        };
        everyone.process_at_rank(0).broadcast_into(&mut id.internal[..]);
        let mut communicator = std::ptr::null_mut();
        // SAFETY: the card's context is current, and every rank makes this call with the same id.
        unsafe { nccl::comm_init_rank(&mut communicator, everyone.size(), id, everyone.rank()) }
            .map_err(failed)?;
        Ok(Some(Self { communicator, device: device.clone(), _context: context }))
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
        let bytes = |piece: &std::ops::Range<usize>| piece.len() * size_of::<T>();
        nccl::group_start().map_err(failed)?;
        // SAFETY: the caller vouches for the pieces.
        let enqueued = unsafe {
            let sends = halo.sends.iter().map(|(rank, piece)| {
                nccl::send(
                    outgoing.wrapping_add(piece.start).cast(),
                    bytes(piece),
                    ncclUint8,
                    *rank,
                    self.communicator,
                    stream.cast(),
                )
            });
            let receives = halo.receives.iter().map(|(rank, piece)| {
                nccl::recv(
                    incoming.wrapping_add(piece.start).cast(),
                    bytes(piece),
                    ncclUint8,
                    *rank,
                    self.communicator,
                    stream.cast(),
                )
            });
            sends.chain(receives).try_for_each(|status| status.map(drop))
        };
        let ended = nccl::group_end().map(drop);
        Ok(enqueued.and(ended).map_err(failed)?)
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
        let operation = match operation {
            Operation::Sum => ncclRedOp_t::ncclSum,
            Operation::Min => ncclRedOp_t::ncclMin,
            Operation::Max => ncclRedOp_t::ncclMax,
        };
        // SAFETY: the caller vouches for the values.
        let status = unsafe {
            nccl::all_reduce(
                values.cast(),
                values.cast(),
                count,
                T::IN_NCCL,
                operation,
                self.communicator,
                stream.cast(),
            )
        };
        Ok(status.map(drop).map_err(failed)?)
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        // NCCL waits until no graph holds its kernels.
        self.device.trim();
        // SAFETY: nothing uses the communicator any more.
        _ = unsafe { nccl::comm_destroy(self.communicator) };
    }
}
