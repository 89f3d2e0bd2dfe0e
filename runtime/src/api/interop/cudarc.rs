//! Buffers that share device memory with `cudarc`, on a GPU's primary context.
//!
//! `cudarc` orders its work by events in each slice. A buffer takes that order over as a task which
//! waits for one event.

#![expect(unsafe_code, reason = "lends a buffer's memory as another crate's slice")]

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtrMut, DriverError};
use warpweft_device::Point;

use crate::api::buffer::Buffer;
use crate::backend::cuda::Card;
use crate::error::{Error, Refusal, Result};
use crate::submit::job::{self, Job};
use crate::submit::memory::{Access, Place, Storage};
use crate::submit::pools;
use crate::submit::task::Task;

/// What kernels take for granted of a buffer's first element.
const KERNEL_ALIGNMENT: usize = 16;

fn failed(error: DriverError) -> Error {
    Error::System { call: "cudarc", message: error.to_string() }
}

fn card_of(stream: &CudaStream) -> Result<&'static Card> {
    match stream.context().is_primary() {
        true => Card::open(stream.context().ordinal()),
        false => Err(Refusal::OtherContext.into()),
    }
}

/// The slice's address, and a task that ends with the work that any stream has been given on it.
fn hand_over<T>(slice: &mut CudaSlice<T>) -> Result<(usize, Arc<Task>)> {
    let (stream, task) = (slice.stream().clone(), Arc::<Task>::default());
    let address = slice.device_ptr_mut(&stream).0 as usize;
    let done = stream.record_event(None).map_err(failed)?;
    let wait =
        job::transfer(move || done.synchronize().map_err(failed), pools::host_tasks()?.clone());
    Job::default().run(task.clone(), wait);
    Ok((address, task))
}

/// Takes the slice's memory as the buffer's copy on that GPU. Later submissions wait for the work
/// that `cudarc` has been given on it, and this call does not.
impl<T: Pod + Send + Sync> TryFrom<CudaSlice<T>> for Buffer<T> {
    type Error = (Error, CudaSlice<T>);

    fn try_from(mut slice: CudaSlice<T>) -> Result<Self, Self::Error> {
        let mut storage = || {
            let (card, (address, task)) = (card_of(slice.stream())?, hand_over(&mut slice)?);
            if !address.is_multiple_of(KERNEL_ALIGNMENT.max(align_of::<T>())) {
                return Err(Refusal::Misaligned { bytes: KERNEL_ALIGNMENT }.into());
            }
            Storage::on_gpu::<T>(card, address, slice.len(), task)
        };
        match storage() {
            Ok(storage) => {
                let len = slice.len();
                storage.keep(Box::new(slice));
                Ok(Self::new(storage.into(), len))
            }
            Err(error) => Err((error, slice)),
        }
    }
}

impl<T: Pod + Send + Sync, Shape: Point> Buffer<T, Shape> {
    /// Waits for the submissions that write the buffer, and lends its memory on the stream's GPU.
    /// Later writers wait for whatever `work` enqueues.
    pub fn read_cuda<R>(
        &self,
        stream: &Arc<CudaStream>,
        work: impl FnOnce(CudaView<'_, T>) -> R,
    ) -> Result<R> {
        Loan::new(&self.storage, stream, Access::Read)?.end(|slice| work(slice.as_view()))
    }

    /// Waits for the submissions that use the buffer, and lends its memory on the stream's GPU for
    /// changing. Later users wait for whatever `work` enqueues.
    pub fn write_cuda<R>(
        &mut self,
        stream: &Arc<CudaStream>,
        work: impl FnOnce(CudaViewMut<'_, T>) -> R,
    ) -> Result<R> {
        Loan::new(&self.storage, stream, Access::Update)?.end(|slice| work(slice.as_view_mut()))
    }
}

/// A buffer's memory as a slice, which is never freed as one.
struct Loan<'a, T> {
    storage: &'a Arc<Storage>,
    place: Place,
    access: Access,
    slice: Option<CudaSlice<T>>,
}

impl<'a, T> Loan<'a, T> {
    fn new(storage: &'a Arc<Storage>, stream: &Arc<CudaStream>, access: Access) -> Result<Self> {
        let place = Place::Gpu(card_of(stream)?);
        let address = storage.wait_at(place, access)?;
        // SAFETY: the memory holds that many elements, and the slice is leaked before the loan ends.
        let slice = unsafe { stream.upgrade_device_ptr(address as u64, storage.len) };
        Ok(Self { storage, place, access, slice: Some(slice) })
    }

    fn end<R>(mut self, work: impl FnOnce(&mut CudaSlice<T>) -> R) -> Result<R> {
        let result = work(self.slice.as_mut().expect("the loan has not ended"));
        self.give_back().map(|()| result)
    }

    fn give_back(&mut self) -> Result<()> {
        let Some(mut slice) = self.slice.take() else { return Ok(()) };
        let handed = hand_over(&mut slice);
        slice.leak();
        // The memory must outlive that work even if the buffer is dropped.
        let (mut job, task) = (Job::default(), Arc::<Task>::default());
        job.after(&handed?.1, true);
        job.held.push(self.storage.clone());
        job.run(task.clone(), job::transfer(|| Ok(()), pools::service()?.clone()));
        self.storage.commit(self.place, self.access, &task);
        Ok(())
    }
}

/// If `work` panics, what it has enqueued still runs.
impl<T> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        _ = self.give_back();
    }
}
